<?php
// One request to Debian's WordPress. The first argument says which:
//   install                   sets the site up and writes some posts
//   gather                    like visit, but once connected says so and waits for its input to end
//   visit [N COMMAND...]      shows the posts; COMMAND runs just before the request's Nth query

[, $request, $interrupted_query] = $argv + [2 => 0];
$interruption = array_slice($argv, 3);

define('ABSPATH', (getenv('WORDPRESS_DIR') ?: '/usr/share/wordpress') . '/');
// With the name `localhost`, PHP goes to its default socket.
define('DB_HOST', getenv('DB_SOCKET') ? 'localhost' : getenv('DB_HOST') . ':' . getenv('DB_PORT'));
if (getenv('DB_SOCKET')) ini_set('mysqli.default_socket', getenv('DB_SOCKET'));
define('DB_USER', getenv('DB_USER'));
define('DB_PASSWORD', getenv('DB_PASSWORD'));
define('DB_NAME', getenv('DB_NAME'));
define('DB_CHARSET', 'utf8mb4');
define('WP_CONTENT_DIR', getcwd());
define('WP_SITEURL', 'http://wordpress.invalid');
define('WP_INSTALLING', $request === 'install');
define('DISABLE_WP_CRON', true);
$table_prefix = 'wp_';
$_SERVER['HTTP_HOST'] = $_SERVER['SERVER_NAME'] = 'wordpress.invalid';
$_SERVER['REQUEST_URI'] = '/';

require ABSPATH . 'wp-includes/plugin.php';
add_filter('pre_http_request', fn() => new WP_Error('no_network'));
add_filter('pre_wp_mail', fn() => false);
add_filter('wp_redirect', fn($location) => exit("redirect to $location\n"));
add_filter('query', function ($sql) use ($interrupted_query, $interruption) {
    static $queries = 0;
    if (++$queries == $interrupted_query) proc_close(proc_open($interruption, [1 => STDERR], $pipes));
    // WordPress reconnects for ever if its error page needs an option that it has not read yet.
    if ($interruption && time() - $_SERVER['REQUEST_TIME'] > 60) exit("stuck at $sql\n");
    return $sql;
});
require ABSPATH . 'wp-settings.php';

if ($request === 'gather') {
    echo "connected\n";
    stream_get_contents(STDIN);
}
if ($request === 'install') {
    require ABSPATH . 'wp-admin/includes/upgrade.php';
    wp_install('Shop', 'owner', 'owner@wordpress.invalid', false);
    // Installing looks for tables that do not exist yet.
    $EZSQL_ERROR = array_filter($EZSQL_ERROR ?? [], fn($error) => !str_contains($error['error_str'], 'exist'));
    for ($day = 1; $day <= 12; $day++) {
        wp_insert_post(['post_title' => "Day $day ☀️", 'post_status' => 'publish', 'post_date' => sprintf('2020-03-%02d 08:00:00', $day)]);
    }
    echo "installed\n";
} else {
    wp('s=Day&post_type=post&orderby=date');
    echo "{$wp_query->post_count} of {$wp_query->found_posts}, from {$wp_query->posts[0]->post_title}\n";
}
foreach ($EZSQL_ERROR ?? [] as $error) echo "failed: {$error['error_str']}\n";

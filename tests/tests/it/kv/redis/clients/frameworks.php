<?php
require 'Predis/autoload.php';
require 'Symfony/Component/Cache/autoload.php';
require 'Illuminate/Redis/autoload.php';
require 'Illuminate/Cache/autoload.php';

function same($expected, $actual) {
    if ($expected !== $actual) {
        throw new Exception('got ' . var_export($actual, true));
    }
}

$port = (int) getenv('REDIS_PORT');

$redis = new Redis();
$redis->connect('127.0.0.1', $port);
same(true, $redis->auth(['shop', 'shop-secret']));
$redis->zAdd('weekly', 90, 'ann', 75.5, 'bob');
same(['ann' => 90.0, 'bob' => 75.5], $redis->zRevRange('weekly', 0, 9, true));
$redis->watch('views');
same([1, true], $redis->multi()->incr('views')->expire('views', 600)->exec());

$predis = new Predis\Client(['port' => $port, 'username' => 'shop', 'password' => 'shop-secret']);
same(['views', 'weekly'], iterator_to_array(new Predis\Collection\Iterator\Keyspace($predis, '*', 1)));

$dsn = "redis://:shop:shop-secret@127.0.0.1:$port";
$connection = Symfony\Component\Cache\Adapter\RedisAdapter::createConnection($dsn);
$symfony = new Symfony\Component\Cache\Adapter\RedisAdapter($connection, 'app', 600);
same([1], $symfony->get('page', fn () => [1]));
same([1], $symfony->get('page', fn () => [2]));
same(true, $symfony->clear());
same(false, $symfony->hasItem('page'));
$tagged = new Symfony\Component\Cache\Adapter\TagAwareAdapter($symfony);
$tagged->save($tagged->getItem('post')->set(1)->tag('blog'));
same(true, $tagged->hasItem('post'));
$tagged->invalidateTags(['blog']);
same(false, $tagged->hasItem('post'));

foreach (['phpredis', 'predis'] as $driver) {
    $server = ['host' => '127.0.0.1', 'port' => $port, 'password' => 'shop:shop-secret', 'database' => 1];
    $store = new Illuminate\Cache\RedisStore(new Illuminate\Redis\RedisManager(null, $driver, ['default' => $server]));
    $laravel = new Illuminate\Cache\Repository($store);
    same(true, $laravel->putMany(['a' => [1], 'b' => 'two'], 600));
    same(['a' => [1], 'c' => null], $laravel->many(['a', 'c']));
    same([false, true], [$laravel->add('b', 3, 600), $laravel->add('c', 3, 600)]);
    same(5, $laravel->increment('c', 2));
    $lock = $store->lock('job', 600);
    same([true, false, true], [$lock->get(), $store->lock('job', 600)->get(), $lock->release()]);
    same(true, $store->lock('job', 600)->get());
    same(true, $store->flush());
}
echo "done\n";

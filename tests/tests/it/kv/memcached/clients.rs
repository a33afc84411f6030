//! Real clients, unchanged.

use fairgate_tests::{program, run};

use super::{assert_has, open_own_ports, shop};

#[test]
fn memccapable_passes_in_text_and_binary() {
    let (mut stack, _) = shop("");
    let [address] = open_own_ports(&mut stack, ["127.0.0.1"]);
    for form in ["-a", "-b"] {
        let arguments = ["-h", "127.0.0.1", "-p", &address.port().to_string(), "-t", "60", "-v", form];
        assert_has(&run(program("memccapable").args(arguments), "").success(), "All tests passed");
    }
}

#[test]
fn php_keeps_sessions_and_values_in_the_cache() {
    let (mut stack, _) = shop("");
    let [own] = open_own_ports(&mut stack, ["127.0.0.1"]);
    let (address, password) = (stack.gateway.memcached_address(), stack.gateway.login("shop").password);
    let php = |settings: &[String], script: &str| {
        let settings = settings.iter().flat_map(|setting| ["-d", setting]);
        run(program("php").args(settings).args(["-d", "session.save_handler=memcached", "-r", script]), "")
            .success()
    };
    let with_login = [
        format!("session.save_path={address}"),
        "memcached.sess_sasl_username=shop".into(),
        format!("memcached.sess_sasl_password={password}"),
    ];
    let over_text = [format!("session.save_path={own}"), "memcached.sess_binary_protocol=0".into()];
    let visit =
        "session_id('ann'); session_start(); echo $_SESSION['visits'] = ($_SESSION['visits'] ?? 0) + 1;";
    assert_eq!(
        [&with_login[..], &with_login, &over_text].map(|settings| php(settings, visit)),
        ["1", "2", "3"]
    );
    assert_eq!(php(&with_login, "session_id('ann'); session_start(); echo $_SESSION['visits'];"), "3");
    php(&with_login, "session_id('ann'); session_start(); session_destroy();");
    assert_eq!(php(&over_text, visit), "1");

    let script = format!(
        "$cache = new Memcached();
        $cache->setOption(Memcached::OPT_BINARY_PROTOCOL, true);
        $cache->setSaslAuthData('shop', '{password}');
        $cache->addServer('127.0.0.1', {});
        $cache->setMulti(['a' => [1, 2], 'b' => 1.5], 300);
        $token = $cache->get('a', null, Memcached::GET_EXTENDED)['cas'];
        echo json_encode([$cache->cas($token, 'a', [3]), $cache->cas($token, 'a', [4]), $cache->increment('n', 1, 7),
            $cache->getMulti(['a', 'b', 'c']), current($cache->getStats())['limit_maxbytes']]);",
        address.port()
    );
    assert_eq!(php(&[], &script), r#"[true,false,7,{"a":[3],"b":1.5},67108864]"#);
}

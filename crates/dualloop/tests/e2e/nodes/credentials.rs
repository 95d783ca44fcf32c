//! Each kind of credentials file, however an editor saved it.

use data_encoding::BASE64URL_NOPAD;
use nkeys::KeyPair;
use serde_json::{Value, json};

use crate::harness::{World, packet};

/// Asserts that a server with these settings admits a node and a supervisor with `right`, and not
/// with `wrong`.
fn admits(settings: &str, right: &str, wrong: &str) {
    let world = World::new();
    world.write("../nats.conf", settings);
    let Some(server) = world.server("-c ../nats.conf") else { return };
    world.write("../secret", wrong);
    let refused = format!("node --server {} --name north --credentials ../secret", server.url());
    world.dualloop(&refused).exits(2).says(&["refuses these credentials"]);

    let windows = |text: &str| format!("\u{feff}{text}\n\n").replace('\n', "\r\n");
    let utf16 = |text: &str| windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let padded = format!("{right}\n").replace('\n', " \n");
    let forms: [Vec<u8>; 4] = [right.into(), padded.into(), windows(right).into(), utf16(right)];
    for saved in forms {
        world.write("../secret", saved);
        server.node("north", "--credentials ../secret").kill();
    }
    let _node = server.node("north", "--credentials ../secret");
    let remote = format!("[remote]\nserver = '{}'\ncredentials = '../secret'", server.url());
    world.write("dualloop.toml", utf16(&format!("slots = 0\n{remote}")));
    world.commit("true");
    world.plan([packet("a")]);
    world.run("").exits(0);
    assert_eq!(super::nodes_of(&world, "a"), ["north"]);
}

#[test]
fn a_token() {
    admits("authorization { token: sesame }", "sesame", "barley");
}

#[test]
fn an_nkeys_seed() {
    let [user, stranger] = [KeyPair::new_user(), KeyPair::new_user()];
    let settings = format!("authorization {{ users: [{{ nkey: {} }}] }}", user.public_key());
    admits(&settings, &user.seed().unwrap(), &stranger.seed().unwrap());
}

#[test]
fn a_creds_file() {
    let operator = KeyPair::new_operator();
    let [system, team, strangers] = [(); 3].map(|()| KeyPair::new_account());
    let unlimited = json!({"subs": -1, "conn": -1, "data": -1, "payload": -1,
        "disk_storage": -1, "streams": -1, "consumer": -1});
    let preload = |account: &KeyPair, limits: Value| {
        let claims = json!({"type": "account", "limits": limits});
        format!("{}: '{}'", account.public_key(), jwt(&operator, account, claims))
    };
    let settings = format!(
        "operator: '{}'\nsystem_account: {}\nresolver: MEMORY\nresolver_preload {{\n{}\n{}\n}}",
        jwt(&operator, &operator, json!({"type": "operator"})),
        system.public_key(),
        preload(&system, json!({})),
        preload(&team, unlimited),
    );
    admits(&settings, &creds(&team), &creds(&strangers));
}

fn creds(account: &KeyPair) -> String {
    let user = KeyPair::new_user();
    let claims = json!({"type": "user", "subs": -1, "data": -1, "payload": -1});
    let part = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------");
    let token = part("NATS USER JWT", jwt(account, &user, claims));
    format!("{token}\n\n{}", part("USER NKEY SEED", user.seed().unwrap()))
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut claims: Value) -> String {
    claims["version"] = 2.into();
    let header = json!({"typ": "JWT", "alg": "ed25519-nkey"});
    let body = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "nats": claims});
    let signed =
        [header, body].map(|it| BASE64URL_NOPAD.encode(it.to_string().as_bytes())).join(".");
    format!("{signed}.{}", BASE64URL_NOPAD.encode(&issuer.sign(signed.as_bytes()).unwrap()))
}

//! Checks that a delivery comes from someone who has the webhook's secret.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use neo_protocol::{Failure, limits};
use ring::hmac;
use subtle::ConstantTimeEq;

const SECRET_BYTES: std::ops::RangeInclusive<usize> = 16..=1024;
/// In which services send the secret itself.
const SECRET_HEADERS: [&str; 3] = [
    "authorization",
    "x-gitlab-token",
    "x-telegram-bot-api-secret-token",
];
const ID_HEADERS: [&str; 4] = [
    "idempotency-key",
    "webhook-id",
    "x-github-delivery",
    "x-gitlab-event-uuid",
];

/// A request's header, by its name in lower case.
pub(crate) type Headers<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

pub(super) fn check_secret(given: &str) -> Result<String, Failure> {
    let secret = given.trim_start_matches('\u{feff}').trim();
    if SECRET_BYTES.contains(&secret.len()) && secret.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(secret.into());
    }
    Err(Failure::invalid_input(format!(
        "a webhook's secret has {} to {} ASCII characters, and no space",
        SECRET_BYTES.start(),
        SECRET_BYTES.end()
    )))
}

/// What tells the delivery from any other, and for how long. `None` if it does not have the secret.
pub(crate) fn authenticate(
    secret: &str,
    header: Headers<'_>,
    body: &[u8],
    now: i64,
) -> Option<(String, Duration)> {
    let by_id = |id: &str| {
        let key = format!("id {}", neo_outside::digest(id.as_bytes()));
        (key, limits::DELIVERY_ID_AGE)
    };
    let by_body = |age| (format!("body {}", neo_outside::digest(body)), age);
    let is_the_secret = |name: &&str| {
        let value = header(name).unwrap_or_default();
        let given = value.rsplit(' ').next().unwrap_or_default();
        given.as_bytes().ct_eq(secret.as_bytes()).into()
    };
    if !SECRET_BYTES.contains(&secret.len()) {
        None
    } else if let Some(id) = signed_id(secret, header, body, now) {
        Some(by_id(&id))
    } else if has_githubs_signature(secret, header, body) {
        // Its id is not signed, so whoever has seen the request could send it again with another.
        Some(by_body(limits::DELIVERY_ID_AGE))
    } else if SECRET_HEADERS.iter().any(is_the_secret) {
        let id = ID_HEADERS.iter().find_map(|name| header(name));
        Some(id.map_or_else(|| by_body(limits::DELIVERY_BODY_AGE), |id| by_id(&id)))
    } else {
        None
    }
}

fn is_signed(key: &[u8], message: &[u8], signature: &[u8]) -> bool {
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, key), message, signature).is_ok()
}

fn has_githubs_signature(secret: &str, header: Headers<'_>, body: &[u8]) -> bool {
    let value = header("x-hub-signature-256").unwrap_or_default();
    let signature = value
        .strip_prefix("sha256=")
        .and_then(|digits| hex::decode(digits).ok());
    signature.is_some_and(|signature| is_signed(secret.as_bytes(), body, &signature))
}

/// As the Standard Webhooks specification has it.
fn signed_id(secret: &str, header: Headers<'_>, body: &[u8], now: i64) -> Option<String> {
    let id = header("webhook-id")?;
    let time = header("webhook-timestamp")?;
    let is_fresh = time.parse::<i64>().ok()?.abs_diff(now) <= limits::SIGNATURE_AGE.as_secs();
    let key = match secret.strip_prefix("whsec_") {
        Some(encoded) => STANDARD.decode(encoded).ok()?,
        None => secret.into(),
    };
    let message = [format!("{id}.{time}.").as_bytes(), body].concat();
    let signatures = header("webhook-signature")?;
    let mut signatures = signatures
        .split(' ')
        .take(8)
        .filter_map(|own| STANDARD.decode(own.strip_prefix("v1,")?).ok());
    (is_fresh && signatures.any(|signature| is_signed(&key, &message, &signature))).then_some(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(secret: &str, headers: &[(&str, &str)], body: &str, now: i64) -> bool {
        let header = |name: &str| {
            let found = headers.iter().find(|(own, _)| *own == name);
            found.map(|(_, value)| value.to_string())
        };
        authenticate(secret, &header, body.as_bytes(), now).is_some()
    }

    /// Both are the examples that their authors publish.
    #[test]
    fn a_signature_holds_only_for_its_body_and_its_time() {
        let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let secret = "It's a Secret to Everybody";
        let headers = [("x-hub-signature-256", signature)];
        assert!(passes(secret, &headers, "Hello, World!", 0));
        assert!(!passes(secret, &headers, "Hello, World", 0));

        let secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
        let body = r#"{"test": 2432232314}"#;
        let headers = [
            ("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek"),
            ("webhook-timestamp", "1614265330"),
            (
                "webhook-signature",
                "v1,AAAA v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
            ),
        ];
        assert!(passes(secret, &headers, body, 1614265330));
        assert!(!passes(secret, &headers, body, 1614265330 + 301));
        assert!(!passes(secret, &headers, "{}", 1614265330));
        assert!(!passes("", &[], "", 0), "a lost secret opens nothing");
    }
}

//! SCRAM-SHA-256 (RFC 5802 and 7677), and the password hashes that it needs.

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use ring::digest::{SHA256, digest};
use ring::{hmac, pbkdf2};
use subtle::ConstantTimeEq;

use crate::error::{Error, Result, error};

/// With fewer a proof is cheap to crack, and with more a broker could keep its client busy.
const ITERATIONS: RangeInclusive<u32> = PasswordHash::FEWEST_ITERATIONS..=10_000_000;
/// No channel binding, and nobody else to act as.
const CLIENT_HEADER: &str = "n,,";
const SALT_BYTES: usize = 16;

type Key = [u8; 32];

fn sign(key: &[u8], text: &[u8]) -> Key {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text);
    tag.as_ref().try_into().expect("the size of SHA-256")
}

fn sha256(key: &Key) -> Key {
    let hash = digest(&SHA256, key);
    hash.as_ref().try_into().expect("the size of SHA-256")
}

fn xor(left: Key, right: Key) -> Key {
    std::array::from_fn(|index| left[index] ^ right[index])
}

fn decode_key(text: &str) -> Option<Key> {
    BASE64.decode(text).ok()?.try_into().ok()
}

fn random<const BYTES: usize>() -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    let filled = getrandom::fill(&mut bytes);
    filled.map_err(|cause| error!(Internal, "the system gave no random bytes: {cause}"))?;
    Ok(bytes)
}

pub fn nonce() -> Result<String> {
    random::<18>().map(|bytes| BASE64.encode(bytes))
}

fn checked_iterations(count: u32) -> Result<NonZeroU32, String> {
    let (least, most) = ITERATIONS.into_inner();
    let checked = NonZeroU32::new(count).filter(|_| ITERATIONS.contains(&count));
    checked.ok_or_else(|| format!("{count} iterations, and from {least} to {most} are allowed"))
}

/// What a server keeps in place of a password. Its text is that of RFC 5803.
#[derive(Clone)]
pub struct PasswordHash {
    iterations: NonZeroU32,
    salt: Vec<u8>,
    stored_key: Key,
    server_key: Key,
}

impl PasswordHash {
    /// The least that RFC 7677 allows.
    pub const FEWEST_ITERATIONS: u32 = 4096;

    /// Hashes a password with a random salt.
    pub fn new(password: &str, iterations: u32) -> Result<Self> {
        let iterations = checked_iterations(iterations)
            .map_err(|fault| error!(InvalidArgument, "the hash would have {fault}"))?;
        Ok(Self::derive(password, &random::<SALT_BYTES>()?, iterations).0)
    }

    /// The hash, and the key that only one who knows the password has.
    fn derive(password: &str, salt: &[u8], iterations: NonZeroU32) -> (Self, Key) {
        // SASLprep refuses characters newer than Unicode 3.2, such as emoji; those go as they are.
        let password = stringprep::saslprep(password).unwrap_or(Cow::Borrowed(password));
        let (algorithm, mut salted) = (pbkdf2::PBKDF2_HMAC_SHA256, Key::default());
        pbkdf2::derive(
            algorithm,
            iterations,
            salt,
            password.as_bytes(),
            &mut salted,
        );
        let client_key = sign(&salted, b"Client Key");
        let hash = Self {
            iterations,
            salt: salt.into(),
            stored_key: sha256(&client_key),
            server_key: sign(&salted, b"Server Key"),
        };
        (hash, client_key)
    }

    /// Whether it is the hash of this password. It takes as long as hashing did.
    pub fn matches(&self, password: &str) -> bool {
        self.is_opened_by(&Self::derive(password, &self.salt, self.iterations).1)
    }

    fn is_opened_by(&self, client_key: &Key) -> bool {
        sha256(client_key).ct_eq(&self.stored_key).into()
    }

    /// A hash that no password matches, that looks like this one from outside, and that is the same
    /// each time for one name.
    pub fn decoy(&self, name: &str) -> Self {
        let salt = sign(&sign(&self.server_key, b"Decoy"), name.as_bytes());
        Self {
            iterations: self.iterations,
            salt: salt.into_iter().take(self.salt.len()).collect(),
            stored_key: Key::default(),
            server_key: Key::default(),
        }
    }
}

impl fmt::Display for PasswordHash {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [salt, stored, server] =
            [&self.salt[..], &self.stored_key, &self.server_key].map(|part| BASE64.encode(part));
        let iterations = self.iterations;
        write!(
            formatter,
            "SCRAM-SHA-256${iterations}:{salt}${stored}:{server}"
        )
    }
}

impl FromStr for PasswordHash {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (settings, keys) = text.strip_prefix("SCRAM-SHA-256$")?.split_once('$')?;
            let (iterations, salt) = settings.split_once(':')?;
            let (stored_key, server_key) = keys.split_once(':')?;
            Some(Self {
                iterations: checked_iterations(iterations.parse().ok()?).ok()?,
                salt: BASE64.decode(salt).ok()?,
                stored_key: decode_key(stored_key)?,
                server_key: decode_key(server_key)?,
            })
        };
        parse().ok_or_else(|| error!(InvalidArgument, "not a hash from `ferrymq hash-password`"))
    }
}

/// The values of a message's first attributes, which must have these names.
fn attributes<'a, const COUNT: usize>(
    message: &'a str,
    names: [&str; COUNT],
) -> Option<[&'a str; COUNT]> {
    let mut found = message.split(',');
    let values = names.map(|name| found.next()?.strip_prefix(name));
    let is_whole = values.iter().all(Option::is_some);
    is_whole.then(|| values.map(Option::unwrap_or_default))
}

/// The client, before the server's challenge.
pub struct Prover {
    claim: String,
    nonce: String,
}

impl Prover {
    pub fn new(user: &str, nonce: String) -> Self {
        let user = user.replace('=', "=3D").replace(',', "=2C");
        let claim = format!("n={user},r={nonce}");
        Self { claim, nonce }
    }

    pub fn greeting(&self) -> String {
        format!("{CLIENT_HEADER}{}", self.claim)
    }

    /// The answer to the challenge, and what the server must say to that.
    pub fn prove(&self, password: &str, challenge: &[u8]) -> Result<(String, Signature)> {
        let parse = || {
            let text = str::from_utf8(challenge).ok()?;
            let [nonce, salt, count] = attributes(text, ["r=", "s=", "i="])?;
            nonce.strip_prefix(&self.nonce)?;
            Some((text, nonce, BASE64.decode(salt).ok()?, count.parse().ok()?))
        };
        let (challenge, nonce, salt, count) =
            parse().ok_or_else(|| error!(Protocol, "the broker's SCRAM challenge is malformed"))?;
        let iterations = checked_iterations(count)
            .map_err(|fault| error!(Unauthorized, "the broker's SCRAM asks for {fault}"))?;
        let (hash, client_key) = PasswordHash::derive(password, &salt, iterations);
        let answer = format!("c={},r={nonce}", BASE64.encode(CLIENT_HEADER));
        let transcript = format!("{},{challenge},{answer}", self.claim);
        let proof = xor(client_key, sign(&hash.stored_key, transcript.as_bytes()));
        let signature = Signature(sign(&hash.server_key, transcript.as_bytes()));
        Ok((format!("{answer},p={}", BASE64.encode(proof)), signature))
    }
}

/// What only a server that has the password's hash can say.
pub struct Signature(Key);

impl Signature {
    pub fn check(&self, message: &[u8]) -> Result<()> {
        let text = str::from_utf8(message).unwrap_or_default();
        let shown = attributes(text, ["v="]).and_then(|[key]| decode_key(key));
        let is_right = shown.is_some_and(|shown| shown.ct_eq(&self.0).into());
        is_right.then_some(()).ok_or_else(Self::missing)
    }

    pub fn missing() -> Error {
        error!(
            Unauthorized,
            "authentication failed: the broker did not prove that it knows the password"
        )
    }
}

/// A client's first message.
pub struct Greeting<'a> {
    pub user: String,
    header: &'a str,
    claim: &'a str,
    nonce: &'a str,
}

impl<'a> Greeting<'a> {
    pub fn parse(message: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(message).ok()?;
        let (binding, rest) = text.split_once(',')?;
        let (acts_as, claim) = rest.split_once(',')?;
        let [user, nonce] = attributes(claim, ["n=", "r="])?;
        let is_itself = acts_as.is_empty() || acts_as.strip_prefix("a=") == Some(user);
        (matches!(binding, "n" | "y") && is_itself).then(|| Self {
            user: user.replace("=2C", ",").replace("=3D", "="),
            header: &text[..text.len() - claim.len()],
            claim,
            nonce,
        })
    }
}

/// The server, before the client's proof.
pub struct Examiner {
    hash: PasswordHash,
    header: String,
    claim: String,
    nonce: String,
}

impl Examiner {
    pub fn new(greeting: &Greeting, hash: PasswordHash, nonce: &str) -> Self {
        Self {
            hash,
            header: BASE64.encode(greeting.header),
            claim: greeting.claim.into(),
            nonce: format!("{}{nonce}", greeting.nonce),
        }
    }

    pub fn challenge(&self) -> String {
        let salt = BASE64.encode(&self.hash.salt);
        format!("r={},s={salt},i={}", self.nonce, self.hash.iterations)
    }

    /// The server's signature, if the proof is right.
    pub fn examine(&self, message: &[u8]) -> Option<String> {
        let (answer, proof) = str::from_utf8(message).ok()?.rsplit_once(",p=")?;
        let is_for_this_login = attributes(answer, ["c=", "r="])? == [&self.header, &self.nonce];
        let transcript = format!("{},{},{answer}", self.claim, self.challenge());
        let [mask, signature] = [self.hash.stored_key, self.hash.server_key]
            .map(|key| sign(&key, transcript.as_bytes()));
        let is_right = is_for_this_login && self.hash.is_opened_by(&xor(decode_key(proof)?, mask));
        is_right.then(|| format!("v={}", BASE64.encode(signature)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // The exchange of RFC 7677, section 3.
    const SALT: &str = "W22ZaJ0SNY7soEsUEjb6gQ==";
    const CLIENT_NONCE: &str = "rOprNGfwEbeRWgbNEkqO";
    const SERVER_NONCE: &str = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
    const PROOF: &str = ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=";
    const SIGNATURE: &str = "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=";

    fn pencil() -> PasswordHash {
        let salt = BASE64.decode(SALT).unwrap();
        PasswordHash::derive("pencil", &salt, 4096.try_into().unwrap()).0
    }

    fn parties(server_nonce: &str) -> (Prover, Examiner) {
        let prover = Prover::new("user", CLIENT_NONCE.into());
        let greeting = prover.greeting();
        let greeting = Greeting::parse(greeting.as_bytes()).unwrap();
        (prover, Examiner::new(&greeting, pencil(), server_nonce))
    }

    #[test]
    fn both_sides_say_what_the_standard_says_and_only_for_one_login() {
        let (prover, examiner) = parties(SERVER_NONCE);
        let challenge = examiner.challenge();
        let (proof, signature) = prover.prove("pencil", challenge.as_bytes()).unwrap();
        assert!(proof.ends_with(PROOF), "{proof}");
        assert_eq!(examiner.examine(proof.as_bytes()).unwrap(), SIGNATURE);
        signature.check(SIGNATURE.as_bytes()).unwrap();
        for forged in [&SIGNATURE.replace('6', "7"), ""] {
            assert!(signature.check(forged.as_bytes()).is_err());
        }
        assert_eq!(parties("later").1.examine(proof.as_bytes()), None);
        let (wrong, _) = prover.prove("pen", challenge.as_bytes()).unwrap();
        assert_eq!(examiner.examine(wrong.as_bytes()), None);
    }

    #[test]
    fn a_weak_costly_or_foreign_challenge_gets_no_proof() {
        let (prover, examiner) = parties(SERVER_NONCE);
        for (right, wrong, words) in [
            ("i=4096", "i=1", "1 iterations"),
            ("i=4096", "i=4000000000", "4000000000 iterations"),
            (CLIENT_NONCE, "another", "malformed"),
        ] {
            let challenge = examiner.challenge().replace(right, wrong);
            let error = prover.prove("pencil", challenge.as_bytes()).err().unwrap();
            assert!(error.message().contains(words), "{error}");
        }
    }

    #[test]
    fn a_hash_survives_as_text_and_a_decoy_matches_nothing() {
        let hash: PasswordHash = pencil().to_string().parse().unwrap();
        assert!(hash.matches("pencil") && hash.matches("pen\u{ad}cil") && !hash.matches("pen"));
        assert!(!hash.decoy("ann").matches("pencil"));
        assert_eq!(hash.decoy("ann").salt, hash.decoy("ann").salt);
        assert_ne!(hash.decoy("ann").salt, hash.decoy("bob").salt);
    }
}

// What the stand-in for Python's `cryptography` calls. Bytes go in and out as Uint8Arrays, and a refusal is thrown.
import { chacha20poly1305 } from "@noble/ciphers/chacha.js";
import { ed25519, x25519 } from "@noble/curves/ed25519.js";
import { argon2id } from "@noble/hashes/argon2.js";
import { ml_kem768 } from "@noble/post-quantum/ml-kem.js";

export const primitives = {
  seal: (key, nonce, plain, associated) => chacha20poly1305(key, nonce, associated).encrypt(plain),
  open: (key, nonce, sealed, associated) => chacha20poly1305(key, nonce, associated).decrypt(sealed),
  argon2id: (password, salt, dkLen, m, t, p) => argon2id(password, salt, { dkLen, m, t, p }),
  x25519PublicKey: (secret) => x25519.getPublicKey(secret),
  x25519Exchange: (secret, peer) => x25519.getSharedSecret(secret, peer),
  ed25519PublicKey: (secret) => ed25519.getPublicKey(secret),
  // By RFC 8032's rules. The default, ZIP 215, accepts more.
  ed25519Verify: (author, signature, message) => ed25519.verify(signature, message, author, { zip215: false }),
  mlKemPublicKey: (seed) => ml_kem768.keygen(seed).publicKey,
  mlKemDecapsulate: (seed, ciphertext) => ml_kem768.decapsulate(ciphertext, ml_kem768.keygen(seed).secretKey),
};

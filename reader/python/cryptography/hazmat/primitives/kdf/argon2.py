from dataclasses import dataclass

from cryptography._primitives import call


@dataclass(kw_only=True)
class Argon2id:
    salt: bytes
    length: int
    memory_cost: int
    iterations: int
    lanes: int

    def derive(self, password: bytes) -> bytes:
        return call("argon2id", password, self.salt, self.length, self.memory_cost, self.iterations, self.lanes)

"""How CatBoost identifies a category: the low 32 bits of CityHash64, in its first version.

Later versions of CityHash, which are the ones in Python packages, give other values.
"""

import struct

_K0, _K1 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273
_K2, _K3 = 0x9AE16A3B2F90404F, 0xC949D7C7509E6557
_PAIR_FACTOR = 0x9DDFEA08EB382D69
_MASK = 2**64 - 1


def category_hash(value: str | int) -> int:
    """Signed, as the model stores it. Integers hash as decimal text, and booleans as 0 and 1."""
    text = value if isinstance(value, str) else str(int(value))
    return (_city_hash(text.encode(errors="surrogatepass")) + 2**31) % 2**32 - 2**31


# Sums and products may exceed 64 bits. They need masking only before a right shift.


def _rotate(value: int, bits: int) -> int:
    value &= _MASK
    return (value >> bits | value << (64 - bits)) & _MASK


def _fold(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _pair(low: int, high: int) -> int:
    return _fold((high ^ _fold((low ^ high) * _PAIR_FACTOR)) * _PAIR_FACTOR) * _PAIR_FACTOR


def _words(data: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(data) // 8}Q", data)


def _city_hash(data: bytes) -> int:
    size = len(data)
    if size > 64:
        return _long_hash(data)
    if size > 32:
        head, tail = _words(data[:32]), _words(data[-32:])
        v = _mix_half(head[0] + (size + tail[2]) * _K0, head[1], head[2], head[3])
        w = _mix_half(head[2] + tail[0], tail[1], tail[2], tail[3])
        return _fold(_fold((v[0] + w[1]) * _K2 + (w[0] + v[1]) * _K0) * _K0 + v[1]) * _K2
    if size > 16:
        first, second, next_to_last, last = _words(data[:16] + data[-16:])
        first, last = first * _K1, last * _K2
        low = _rotate(first - second, 43) + _rotate(last, 30) + next_to_last * _K0
        return _pair(low, first + _rotate(second ^ _K3, 20) - last + size)
    if size > 8:
        first, last = _words(data[:8] + data[-8:])
        return _pair(first, _rotate(last + size, size)) ^ last
    if size >= 4:
        first, last = struct.unpack("<2I", data[:4] + data[-4:])
        return _pair(size + 8 * first, last)
    if size:
        return _fold((data[0] + 256 * data[size // 2]) * _K2 ^ (size + 4 * data[-1]) * _K3) * _K2
    return _K2


def _mix_half(start: int, second: int, third: int, last: int) -> tuple[int, int]:
    total = start + second + third
    turned = _rotate(start + last, 52) + _rotate(start, 37) + _rotate(start + second, 7)
    return total + last, turned + _rotate(total, 31)


def _mix_block(words: tuple[int, ...], seed: int, other_seed: int) -> tuple[int, int]:
    start = seed + words[0]
    total = start + words[1] + words[2]
    return total + words[3], _rotate(other_seed + start + words[3], 21) + _rotate(total, 44) + start


def _long_hash(data: bytes) -> int:
    size, tail = len(data), _words(data[-64:])
    v = _mix_block(tail[:4], size, tail[6] ^ _K1)
    w = _mix_block(tail[4:], size * _K1, _K0)
    z = (tail[1] ^ _K0) + _fold(v[1]) * _K1
    x = _rotate(z + _words(data[:8])[0], 39) * _K1
    y = _rotate(tail[6] ^ _K1, 33) * _K1
    for start in range(0, size - 64, 64):
        words = _words(data[start : start + 64])
        x = _rotate(x + y + v[0] + words[2], 37) * _K1 ^ w[1]
        y = _rotate(y + v[1] + words[6], 42) * _K1 ^ v[0]
        z = _rotate(z ^ w[0], 33)
        v, w = (
            _mix_block(words[:4], v[1] * _K1 & _MASK, x + w[0]),
            _mix_block(words[4:], z + w[1], y),
        )
        x, z = z, x
    return _pair(_pair(v[0], w[0]) + _fold(y) * _K1 + z, _pair(v[1], w[1]) + x)

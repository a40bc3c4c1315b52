/* Little-endian fields at any alignment. The caller has checked the range. */
#ifndef WARPWHEEL_FORMAT_BYTES_H
#define WARPWHEEL_FORMAT_BYTES_H

#include <stdbool.h>
#include <stdint.h>

static inline uint16_t le16(const unsigned char *p) {
    return (uint16_t)(p[0] | p[1] << 8);
}

static inline uint32_t le32(const unsigned char *p) {
    return (uint32_t)p[0] | (uint32_t)p[1] << 8 | (uint32_t)p[2] << 16 | (uint32_t)p[3] << 24;
}

static inline uint64_t le64(const unsigned char *p) {
    return le32(p) | (uint64_t)le32(p + 4) << 32;
}

static inline void put_le(unsigned char *p, uint64_t value, unsigned width) {
    for (unsigned i = 0; i < width; i++)
        p[i] = (unsigned char)(value >> 8 * i);
}

/* Whether `size` bytes at `offset` lie within `total` bytes; cannot overflow. */
static inline bool range_fits(uint64_t offset, uint64_t size, uint64_t total) {
    return offset <= total && size <= total - offset;
}

#endif

/* Packs standard input with a sliding window, and prints checksums and Base64 of the result. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static uint32_t crc_table[256];
static uint8_t input[1 << 16], packed[1 << 17], unpacked[1 << 16];

void fill_crc_table(void) {
    for (uint32_t i = 0; i < 256; i++) {
        uint32_t value = i;
        for (int bit = 0; bit < 8; bit++) value = value >> 1 ^ (value & 1 ? 0xEDB88320 : 0);
        crc_table[i] = value;
    }
}

uint32_t crc32(const uint8_t *data, size_t size) {
    uint32_t crc = ~0u;
    while (size--) crc = crc_table[(crc ^ *data++) & 255] ^ crc >> 8;
    return ~crc;
}

uint32_t adler32(const uint8_t *data, size_t size) {
    uint32_t low = 1, high = 0;
    for (size_t i = 0; i < size; i++) {
        low = (low + data[i]) % 65521;
        high = (high + low) % 65521;
    }
    return high << 16 | low;
}

uint16_t internet_checksum(const uint8_t *data, size_t size) {
    uint32_t sum = size & 1 ? data[size - 1] << 8 : 0;
    for (size_t i = 0; i + 1 < size; i += 2) sum += data[i] << 8 | data[i + 1];
    while (sum >> 16) sum = (sum & 0xFFFF) + (sum >> 16);
    return ~sum;
}

size_t longest_match(const uint8_t *data, size_t at, size_t size, size_t *distance) {
    size_t best = 0;
    for (size_t back = 1; back <= at && back < 4096; back++) {
        size_t length = 0;
        while (length < 18 && at + length < size && data[at + length] == data[at - back + length])
            length++;
        if (length > best) best = length, *distance = back;
    }
    return best;
}

size_t pack(const uint8_t *data, size_t size, uint8_t *out) {
    size_t written = 0, flags = 0, distance = 0;
    for (size_t at = 0, item = 0; at < size; item++) {
        if (item % 8 == 0) out[flags = written++] = 0;
        size_t length = longest_match(data, at, size, &distance);
        if (length < 3) {
            out[written++] = data[at++];
            continue;
        }
        out[flags] |= 1 << item % 8;
        out[written++] = distance >> 4;
        out[written++] = distance << 4 | (length - 3);
        at += length;
    }
    return written;
}

size_t unpack(const uint8_t *data, size_t size, uint8_t *out) {
    const uint8_t *end = data + size;
    uint8_t *next = out;
    for (unsigned flags = 1; data < end; flags >>= 1) {
        if (flags == 1) flags = *data++ | 256;
        if (flags & 1) {
            size_t distance = data[0] << 4 | data[1] >> 4;
            for (int left = (data[1] & 15) + 3; left--; next++) *next = *(next - distance);
            data += 2;
        } else {
            *next++ = *data++;
        }
    }
    return next - out;
}

void print_base64(const uint8_t *data, size_t size) {
    const char *digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < size; i += 3) {
        uint32_t group = 0;
        for (size_t j = 0; j < 3; j++) group = group << 8 | (i + j < size ? data[i + j] : 0);
        for (size_t j = 0; j < 4; j++)
            putchar(i + j <= size ? digits[group >> (18 - 6 * j) & 63] : '=');
        if (i % 57 == 54 || i + 3 >= size) putchar('\n');
    }
}

int main(void) {
    size_t size = fread(input, 1, sizeof input, stdin), small = pack(input, size, packed);
    if (unpack(packed, small, unpacked) != size || memcmp(input, unpacked, size)) return 1;
    fill_crc_table();
    printf("%zu -> %zu bytes, %08x %08x %04x\n", size, small, crc32(packed, small),
           adler32(packed, small), internet_checksum(packed, small));
    print_base64(packed, small);
}

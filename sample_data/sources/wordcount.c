/* The commonest words of standard input, with a growing hash table and a heap sort. */
#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct entry { char *word; uint64_t hash; unsigned count; };
struct table { struct entry *entries; size_t capacity, used; };

uint64_t fnv1a(const char *text) {
    uint64_t hash = 14695981039346656037u;
    while (*text) hash = (hash ^ (unsigned char)*text++) * 1099511628211u;
    return hash;
}

struct entry *find_slot(const struct table *table, const char *word, uint64_t hash) {
    for (size_t i = hash, step = 1;; i += step++) {
        struct entry *entry = &table->entries[i & (table->capacity - 1)];
        if (!entry->word || (entry->hash == hash && !strcmp(entry->word, word))) return entry;
    }
}

void grow(struct table *table) {
    struct table larger = {NULL, table->capacity ? table->capacity * 2 : 64, table->used};
    larger.entries = calloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries) abort();
    for (size_t i = 0; i < table->capacity; i++) {
        struct entry *old = &table->entries[i];
        if (old->word) *find_slot(&larger, old->word, old->hash) = *old;
    }
    free(table->entries);
    *table = larger;
}

void count_word(struct table *table, const char *word) {
    if (table->used * 4 >= table->capacity * 3) grow(table);
    uint64_t hash = fnv1a(word);
    struct entry *entry = find_slot(table, word, hash);
    if (!entry->word) {
        *entry = (struct entry){strdup(word), hash, 0};
        table->used++;
    }
    entry->count++;
}

size_t read_word(FILE *in, char *word, size_t room) {
    size_t length = 0;
    for (int c; (c = fgetc(in)) != EOF;) {
        if (isalpha(c) || (c == '\'' && length)) {
            if (length + 1 < room) word[length++] = tolower(c);
        } else if (length) {
            break;
        }
    }
    word[length] = 0;
    return length;
}

int comes_later(const struct entry *a, const struct entry *b) {
    return a->count != b->count ? a->count < b->count : strcmp(a->word, b->word) > 0;
}

void sift_down(struct entry *heap, size_t root, size_t size) {
    for (size_t child; (child = 2 * root + 1) < size; root = child) {
        if (child + 1 < size && comes_later(&heap[child + 1], &heap[child])) child++;
        if (!comes_later(&heap[child], &heap[root])) return;
        struct entry moved = heap[root];
        heap[root] = heap[child];
        heap[child] = moved;
    }
}

void heap_sort(struct entry *entries, size_t size) {
    for (size_t i = size / 2; i-- > 0;) sift_down(entries, i, size);
    while (size > 1) {
        struct entry last = entries[--size];
        entries[size] = entries[0];
        entries[0] = last;
        sift_down(entries, 0, size);
    }
}

int main(int argc, char **argv) {
    struct table table = {0};
    size_t shown = argc > 1 ? strtoul(argv[1], NULL, 10) : 10, kept = 0, total = 0;
    for (char word[48]; read_word(stdin, word, sizeof word); total++) count_word(&table, word);
    for (size_t i = 0; i < table.capacity; i++)
        if (table.entries[i].word) table.entries[kept++] = table.entries[i];
    heap_sort(table.entries, kept);
    for (size_t i = 0; i < kept && i < shown; i++)
        printf("%5.1f%% %s\n", 100.0 * table.entries[i].count / total, table.entries[i].word);
}

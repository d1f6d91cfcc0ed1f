/* A loop, calls to other libraries, a call within the file, a tail call and global data. */
typedef __SIZE_TYPE__ size_t;
#ifdef _WIN32
__declspec(dllimport)
#endif
unsigned GetTickCount(void);
size_t strlen(const char *text);
void *malloc(size_t size);
int puts(const char *text);

static int totals[64];

__attribute__((noinline)) int tally(const char *word)
{
    return totals[*word & 63] += 100000;
}

int report(char **words)
{
    size_t size = GetTickCount();
    while (*words) {
        size += strlen(*words);
        tally(*words++);
    }
    return puts(malloc(size));
}

/* Start-up code and a small C library, for a Thumb program under qemu-arm's Linux system calls. */
#include <stdarg.h>
#include <string.h>

static void system_call(int number, long first, const void *second, long third) {
    register long r0 __asm__("r0") = first, r1 __asm__("r1") = (long)second;
    register long r2 __asm__("r2") = third;
    __asm__ volatile("push {r7}; mov r7, %3; svc 0; pop {r7}"
                     : "+r"(r0)
                     : "r"(r1), "r"(r2), "r"(number)
                     : "memory");
}

int main(void);
void _start(void) { system_call(1, main(), 0, 0); }

int printf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    unsigned number = va_arg(arguments, unsigned);
    va_end(arguments);
    char digits[11], *end = digits + sizeof digits, *first = end;
    *--first = '\n';
    do
        *--first = '0' + number % 10;
    while (number /= 10);
    system_call(4, 1, first, end - first);
    return end - first;
}

void *memcpy(void *to, const void *from, size_t size) {
    for (size_t at = 0; at < size; at++)
        ((char *)to)[at] = ((const char *)from)[at];
    return to;
}

void *memset(void *to, int byte, size_t size) {
    while (size--)
        ((char *)to)[size] = byte;
    return to;
}

int memcmp(const void *left, const void *right, size_t size) {
    for (const unsigned char *a = left, *b = right; size--; a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

char *strchr(const char *text, int letter) {
    for (; *text != letter; text++)
        if (!*text)
            return 0;
    return (char *)text;
}

size_t strlen(const char *text) { return strchr(text, 0) - text; }
char *strcpy(char *to, const char *from) { return memcpy(to, from, strlen(from) + 1); }

static size_t span(const char *text, const char *set, int is_in) {
    size_t length = 0;
    while (text[length] && !!strchr(set, text[length]) == is_in)
        length++;
    return length;
}

size_t strspn(const char *text, const char *set) { return span(text, set, 1); }
size_t strcspn(const char *text, const char *set) { return span(text, set, 0); }

/* The names under which ARM's code generator calls these. */
#define ALIGNED(name)                                          \
    void name##4() __attribute__((alias(#name)));              \
    void name##8() __attribute__((alias(#name)))
void __aeabi_memcpy(void *to, const void *from, size_t size) { memcpy(to, from, size); }
void __aeabi_memset(void *to, size_t size, int byte) { memset(to, byte, size); }
void __aeabi_memclr(void *to, size_t size) { memset(to, 0, size); }
ALIGNED(__aeabi_memcpy);
ALIGNED(__aeabi_memset);
ALIGNED(__aeabi_memclr);
void __aeabi_unwind_cpp_pr0(void) {}

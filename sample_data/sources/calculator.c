/* Compiles an arithmetic expression to bytecode, then runs it on a stack machine. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum op { PUSH, LOAD, ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER, POWER, NEGATE, HALT };
struct step { enum op op; long value; };
struct compiler { const char *text, *at; struct step steps[256]; int count; };

static void fail(const struct compiler *c, const char *why) {
    fprintf(stderr, "column %d: %s\n", (int)(c->at - c->text) + 1, why);
    exit(2);
}

void emit(struct compiler *c, enum op op, long value) {
    if (c->count == 256) fail(c, "too long");
    c->steps[c->count++] = (struct step){op, value};
}

int accept(struct compiler *c, char wanted) {
    while (isspace((unsigned char)*c->at)) c->at++;
    if (*c->at != wanted) return 0;
    c->at++;
    return 1;
}

void parse_sum(struct compiler *c);

void parse_factor(struct compiler *c) {
    if (accept(c, '-')) {
        parse_factor(c);
        emit(c, NEGATE, 0);
        return;
    }
    if (accept(c, '(')) {
        parse_sum(c);
        if (!accept(c, ')')) fail(c, "expected )");
    } else if (isdigit((unsigned char)*c->at)) {
        char *end;
        emit(c, PUSH, strtol(c->at, &end, 0));
        c->at = end;
    } else if (*c->at >= 'a' && *c->at <= 'z') {
        emit(c, LOAD, *c->at++ - 'a');
    } else {
        fail(c, "expected a value");
    }
    if (accept(c, '^')) {
        parse_factor(c);
        emit(c, POWER, 0);
    }
}

void parse_product(struct compiler *c) {
    parse_factor(c);
    for (;;) {
        enum op op = accept(c, '*') ? MULTIPLY : accept(c, '/') ? DIVIDE
                   : accept(c, '%') ? REMAINDER : HALT;
        if (op == HALT) return;
        parse_factor(c);
        emit(c, op, 0);
    }
}

void parse_sum(struct compiler *c) {
    parse_product(c);
    for (;;) {
        enum op op = accept(c, '+') ? ADD : accept(c, '-') ? SUBTRACT : HALT;
        if (op == HALT) return;
        parse_product(c);
        emit(c, op, 0);
    }
}

long power(long base, long exponent) {
    unsigned long result = 1, square = base;
    for (; exponent > 0; exponent >>= 1, square *= square)
        if (exponent & 1) result *= square;
    return result;
}

int run(const struct step *step, const long *variables, long *result) {
    long stack[257], *top = stack;
    for (;; step++) {
        switch (step->op) {
        case PUSH: *++top = step->value; break;
        case LOAD: *++top = variables[step->value]; break;
        case ADD: top--; top[0] += top[1]; break;
        case SUBTRACT: top--; top[0] -= top[1]; break;
        case MULTIPLY: top--; top[0] *= top[1]; break;
        case DIVIDE: if (!*top--) return -1; top[0] /= top[1]; break;
        case REMAINDER: if (!*top--) return -1; top[0] %= top[1]; break;
        case POWER: top--; top[0] = power(top[0], top[1]); break;
        case NEGATE: *top = -*top; break;
        case HALT: *result = *top; return 0;
        }
    }
}

int main(int argc, char **argv) {
    long variables[26] = {0}, result;
    const char *text = argc > 1 ? argv[1] : "(a + 3) * 2 ^ 10 % 1000";
    struct compiler c = {.text = text, .at = text};
    for (int i = 2; i < argc && i < 28; i++) variables[i - 2] = atol(argv[i]);
    parse_sum(&c);
    if (*c.at) fail(&c, "expected an operator");
    emit(&c, HALT, 0);
    if (run(c.steps, variables, &result)) return puts("division by zero"), 1;
    printf("%ld\n", result);
}

/* A balanced search tree (AVL) that is driven by commands on standard input. */
#include <stdio.h>
#include <stdlib.h>

typedef struct node { struct node *child[2]; int key; signed char height; } node;
typedef void visitor(const node *, int depth, void *context);

static int height(const node *tree) { return tree ? tree->height : 0; }

static void measure(node *tree) {
    int left = height(tree->child[0]), right = height(tree->child[1]);
    tree->height = 1 + (left > right ? left : right);
}

node *rotate(node *tree, int side) {
    node *risen = tree->child[side];
    tree->child[side] = risen->child[!side];
    risen->child[!side] = tree;
    measure(tree);
    measure(risen);
    return risen;
}

node *rebalance(node *tree) {
    int tilt = height(tree->child[1]) - height(tree->child[0]), side = tilt > 0;
    measure(tree);
    if (abs(tilt) < 2) return tree;
    node *heavy = tree->child[side];
    if (height(heavy->child[!side]) > height(heavy->child[side]))
        tree->child[side] = rotate(heavy, !side);
    return rotate(tree, side);
}

node *insert(node *tree, int key) {
    if (!tree) {
        if (!(tree = malloc(sizeof *tree))) abort();
        *tree = (node){.key = key};
    } else if (key != tree->key) {
        tree->child[key > tree->key] = insert(tree->child[key > tree->key], key);
    }
    return rebalance(tree);
}

const node *at_least(const node *tree, int key) {
    const node *best = NULL;
    for (; tree; tree = tree->child[key > tree->key])
        if (tree->key >= key) best = tree;
    return best;
}

node *erase(node *tree, int key) {
    if (!tree) return NULL;
    if (key != tree->key) {
        tree->child[key > tree->key] = erase(tree->child[key > tree->key], key);
    } else if (tree->child[0] && tree->child[1]) {
        tree->key = at_least(tree->child[1], key)->key;
        tree->child[1] = erase(tree->child[1], tree->key);
    } else {
        node *only = tree->child[!tree->child[0]];
        free(tree);
        return only;
    }
    return rebalance(tree);
}

void walk(const node *tree, int depth, visitor *visit, void *context) {
    if (!tree) return;
    walk(tree->child[0], depth + 1, visit, context);
    visit(tree, depth, context);
    walk(tree->child[1], depth + 1, visit, context);
}

void draw(const node *tree, int depth, void *out) { fprintf(out, "%*d\n", 4 * depth, tree->key); }

void add_up(const node *tree, int depth, void *total) {
    (void)depth;
    *(long long *)total += tree->key;
}

int main(void) {
    node *tree = NULL;
    char line[80], command;
    for (int key = 0; fgets(line, sizeof line, stdin);) {
        long long total = 0;
        if (sscanf(line, " %c %d", &command, &key) < 1) continue;
        switch (command) {
        case '+': tree = insert(tree, key); break;
        case '-': tree = erase(tree, key); break;
        case '?': puts(at_least(tree, key) && at_least(tree, key)->key == key ? "yes" : "no"); break;
        case '=': walk(tree, 0, add_up, &total); printf("%lld\n", total); break;
        case '.': walk(tree, 0, draw, stdout); break;
        default: fprintf(stderr, "no command %c\n", command);
        }
    }
}

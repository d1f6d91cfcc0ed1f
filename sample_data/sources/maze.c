/* Builds a maze by joining random cells, then finds the shortest way through it. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 19, HEIGHT = 11, CELLS = WIDTH * HEIGHT };
enum { EAST = 1, SOUTH = 2, WEST = 4, NORTH = 8 };
struct maze { unsigned char doors[CELLS]; short parent[CELLS]; bool on_path[CELLS]; };

int neighbour(int cell, int direction) {
    int x = cell % WIDTH, y = cell / WIDTH;
    switch (direction) {
    case EAST: return x + 1 < WIDTH ? cell + 1 : -1;
    case WEST: return x > 0 ? cell - 1 : -1;
    case SOUTH: return y + 1 < HEIGHT ? cell + WIDTH : -1;
    default: return y > 0 ? cell - WIDTH : -1;
    }
}

int region_of(short *parent, int cell) {
    while (parent[cell] != cell) cell = parent[cell] = parent[parent[cell]];
    return cell;
}

void shuffle(unsigned short *items, int count) {
    while (count > 1) {
        int chosen = rand() % count--;
        unsigned short item = items[chosen];
        items[chosen] = items[count];
        items[count] = item;
    }
}

void build(struct maze *maze) {
    unsigned short walls[2 * CELLS];
    memset(maze, 0, sizeof *maze);
    for (int i = 0; i < CELLS; i++) maze->parent[i] = i;
    for (int i = 0; i < 2 * CELLS; i++) walls[i] = i;
    shuffle(walls, 2 * CELLS);
    for (int i = 0; i < 2 * CELLS; i++) {
        int cell = walls[i] / 2, direction = 1 << walls[i] % 2, other = neighbour(cell, direction);
        if (other < 0) continue;
        int ours = region_of(maze->parent, cell), theirs = region_of(maze->parent, other);
        if (ours == theirs) continue;
        maze->parent[ours] = theirs;
        maze->doors[cell] |= direction;
        maze->doors[other] |= direction << 2;
    }
}

int find_path(struct maze *maze, int from, int to) {
    int queue[CELLS] = {from}, came_from[CELLS], length = 1;
    memset(came_from, -1, sizeof came_from);
    came_from[from] = from;
    for (int head = 0, tail = 1; head < tail && came_from[to] < 0; head++)
        for (unsigned doors = maze->doors[queue[head]]; doors; doors &= doors - 1) {
            int next = neighbour(queue[head], doors & -doors);
            if (came_from[next] < 0) came_from[queue[tail++] = next] = queue[head];
        }
    for (; maze->on_path[to] = true, to != from; to = came_from[to]) length++;
    return length;
}

int count_dead_ends(const struct maze *maze) {
    int count = 0;
    for (int i = 0; i < CELLS; i++) count += __builtin_popcount(maze->doors[i]) == 1;
    return count;
}

void draw(const struct maze *maze) {
    for (int y = 0; y < HEIGHT; y++) {
        char upper[2 * WIDTH + 1] = "", lower[2 * WIDTH + 1] = "";
        for (int x = 0; x < WIDTH; x++) {
            int cell = y * WIDTH + x;
            upper[2 * x] = maze->on_path[cell] ? '.' : ' ';
            upper[2 * x + 1] = maze->doors[cell] & EAST ? ' ' : '#';
            lower[2 * x] = maze->doors[cell] & SOUTH ? ' ' : '#';
            lower[2 * x + 1] = '#';
        }
        printf("#%s\n#%s\n", upper, lower);
    }
}

int main(int argc, char **argv) {
    static struct maze maze;
    srand(argc > 1 ? atoi(argv[1]) : 7);
    build(&maze);
    int length = find_path(&maze, 0, CELLS - 1);
    draw(&maze);
    printf("%d steps, %d dead ends\n", length, count_dead_ends(&maze));
}

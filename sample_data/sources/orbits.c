/* Bodies under gravity, and a least-squares fit of how their energy drifts. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct { double x, y, z; } vector;
typedef struct { vector position, velocity; double mass; } body;
enum { BODIES = 6, TERMS = 3, SAMPLES = 32 };

static vector add_scaled(vector a, vector b, double k) {
    return (vector){a.x + k * b.x, a.y + k * b.y, a.z + k * b.z};
}

static double dot(vector a, vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

float uniform(unsigned long long *state) {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return (*state >> 40) / 16777216.0f;
}

void scatter(body *bodies, unsigned long long seed) {
    bodies[0] = (body){.mass = 1000};
    for (int i = 1; i < BODIES; i++) {
        double angle = 2 * M_PI * uniform(&seed), radius = 4.0 * i, speed = sqrt(1000 / radius);
        bodies[i].position = (vector){radius * cos(angle), radius * sin(angle), uniform(&seed)};
        bodies[i].velocity = (vector){-speed * sin(angle), speed * cos(angle), 0};
        bodies[i].mass = 0.5f + uniform(&seed);
    }
}

void advance(body *bodies, double time) {
    for (body *a = bodies; a < bodies + BODIES; a++)
        for (body *b = a + 1; b < bodies + BODIES; b++) {
            vector apart = add_scaled(b->position, a->position, -1);
            double square = dot(apart, apart), pull = time / (square * sqrt(square));
            a->velocity = add_scaled(a->velocity, apart, pull * b->mass);
            b->velocity = add_scaled(b->velocity, apart, -pull * a->mass);
        }
    for (int i = 0; i < BODIES; i++)
        bodies[i].position = add_scaled(bodies[i].position, bodies[i].velocity, time);
}

double energy(const body *bodies) {
    double total = 0;
    for (int i = 0; i < BODIES; i++) {
        total += bodies[i].mass * dot(bodies[i].velocity, bodies[i].velocity) / 2;
        for (int j = 0; j < i; j++) {
            vector apart = add_scaled(bodies[i].position, bodies[j].position, -1);
            total -= bodies[i].mass * bodies[j].mass / sqrt(dot(apart, apart));
        }
    }
    return total;
}

int solve(double rows[TERMS][TERMS + 1]) {
    for (int column = 0; column < TERMS; column++) {
        double pivot = rows[column][column];
        if (fabs(pivot) < 1e-12) return 0;
        for (int k = 0; k <= TERMS; k++) rows[column][k] /= pivot;
        for (int row = 0; row < TERMS; row++) {
            double factor = row == column ? 0 : rows[row][column];
            for (int k = 0; k <= TERMS; k++) rows[row][k] -= factor * rows[column][k];
        }
    }
    return 1;
}

int main(int argc, char **argv) {
    body bodies[BODIES];
    double normal[TERMS][TERMS + 1] = {{0}};
    scatter(bodies, argc > 1 ? strtoull(argv[1], NULL, 10) | 1 : 88172645463325252ull);
    for (int sample = 0; sample < SAMPLES; sample++) {
        for (int step = 0; step < 1000; step++) advance(bodies, 0.001);
        for (int i = 0; i < TERMS; i++) {
            for (int j = 0; j < TERMS; j++) normal[i][j] += pow(sample, i + j);
            normal[i][TERMS] += pow(sample, i) * energy(bodies);
        }
    }
    if (!solve(normal)) return 1;
    printf("%g %+g t %+g t^2\n", normal[0][TERMS], normal[1][TERMS], normal[2][TERMS]);
}

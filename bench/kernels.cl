// The peers of kernels.cc, as one would write them in OpenCL C.
#pragma OPENCL FP_CONTRACT OFF

static int is_prime(uint n) {
  for (uint divisor = 2; divisor * divisor <= n; ++divisor) {
    if (n % divisor == 0) {
      return 0;
    }
  }
  return n >= 2;
}

// A thread for each number, and one atomic for each group.
__kernel void count_primes(__global uint* total) {
  __local uint counts[256];
  const size_t own = get_local_id(0);
  counts[own] = is_prime(get_global_id(0));
  for (size_t step = 128; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (own < step) {
      counts[own] += counts[own + step];
    }
  }
  if (own == 0) {
    atomic_add(total, counts[0]);
  }
}

__kernel void count_primes_singly(__global uint* total) {
  if (is_prime(get_global_id(0))) {
    atomic_inc(total);
  }
}

__kernel void advance(__global float* positions, __global const float* speeds) {
  positions[get_global_id(0)] += speeds[get_global_id(0)] * 0.5F;
}

// ---- examples/tracer, with arrays in the place of pointers, tags in the place of classes, and
// loops ----

typedef struct {
  float x, y, z;
} Vec;

// A box has the indexes of its two nodes. A sphere has its centre in `low`, its radius in `high.x`,
// and its material in `right`.
typedef struct {
  Vec low, high;
  int left, right;
} Node;

enum { PLAIN, CHECKER, MATTE, METAL, GLASS };

// A material or a texture.
typedef struct {
  int kind;
  Vec colour;
  float number;
  int first, second;
} Surface;

static Vec add(Vec a, Vec b) { return (Vec){a.x + b.x, a.y + b.y, a.z + b.z}; }
static Vec sub(Vec a, Vec b) { return (Vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static Vec mul(Vec a, Vec b) { return (Vec){a.x * b.x, a.y * b.y, a.z * b.z}; }
static Vec scaled(Vec a, float factor) { return (Vec){a.x * factor, a.y * factor, a.z * factor}; }
static float along(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static Vec unit(Vec a) { return scaled(a, 1 / sqrt(along(a, a))); }
static Vec mirrored(Vec a, Vec normal) { return sub(a, scaled(normal, 2 * along(a, normal))); }
static float less(float a, float b) { return b < a ? b : a; }
static float more(float a, float b) { return a < b ? b : a; }

static float next(uint* state) {
  *state = *state * 1664525U + 1013904223U;
  return (float)((*state ^ *state >> 15) * 2246822519U >> 8) / (1 << 24);
}

static Vec any_direction(uint* state) {
  for (;;) {
    Vec point;
    point.x = 2 * next(state) - 1;
    point.y = 2 * next(state) - 1;
    point.z = 2 * next(state) - 1;
    if (along(point, point) <= 1 && along(point, point) > 1e-4F) {
      return unit(point);
    }
  }
}

// Gives the nearest sphere, or -1.
static int meet(__global const Node* nodes, Vec origin, Vec direction, float* limit) {
  const Vec inverse = {1 / direction.x, 1 / direction.y, 1 / direction.z};
  int waiting[32];
  int count = 0;
  int nearest = -1;
  for (int index = 0;; index = waiting[--count]) {
    for (; nodes[index].left >= 0; index = nodes[index].left) {
      const Vec a = mul(sub(nodes[index].low, origin), inverse);
      const Vec b = mul(sub(nodes[index].high, origin), inverse);
      const float in = more(more(more(less(a.x, b.x), less(a.y, b.y)), less(a.z, b.z)), 0);
      if (!(in <= less(less(less(more(a.x, b.x), more(a.y, b.y)), more(a.z, b.z)), *limit))) {
        break;
      }
      waiting[count++] = nodes[index].right;
    }
    if (nodes[index].left < 0) {
      const Vec offset = sub(nodes[index].low, origin);
      const float middle = along(offset, direction);
      const float depth =
          nodes[index].high.x * nodes[index].high.x - (along(offset, offset) - middle * middle);
      if (depth > 0) {
        const float reach = sqrt(depth);
        const float distance = middle - reach > 0.01F ? middle - reach : middle + reach;
        if (distance > 0.01F && distance < *limit) {
          *limit = distance;
          nearest = index;
        }
      }
    }
    if (count == 0) {
      return nearest;
    }
  }
}

static Vec through_glass(float index, Vec direction, Vec outward, uint* state) {
  const bool enters = along(direction, outward) < 0;
  const Vec normal = scaled(outward, enters ? 1.0F : -1.0F);
  const float ratio = enters ? 1 / index : index;
  const float cosine = -along(direction, normal);
  const float inside = 1 - ratio * ratio * (1 - cosine * cosine);
  const float grazing = (1 - cosine) * (1 - cosine);
  if (inside < 0 || next(state) < 0.04F + 0.96F * grazing * grazing * (1 - cosine)) {
    return mirrored(direction, normal);
  }
  return add(scaled(direction, ratio), scaled(normal, ratio * cosine - sqrt(inside)));
}

static Vec light_along(__global const Node* nodes, __global const Surface* surfaces, Vec origin,
                       Vec direction, uint* state) {
  Vec weight = {1, 1, 1};
  for (int bounces = 0;; ++bounces) {
    float distance = MAXFLOAT;
    const int sphere = meet(nodes, origin, direction, &distance);
    if (sphere < 0) {
      const float height = less(more(2 * direction.y, 0), 1);
      return mul(weight, add(scaled((Vec){1, 0.97F, 0.92F}, 1 - height),
                             scaled((Vec){0.45F, 0.65F, 1}, height)));
    }
    if (bounces == 12) {
      return (Vec){0, 0, 0};
    }
    origin = add(origin, scaled(direction, distance));
    const Vec normal = scaled(sub(origin, nodes[sphere].low), 1 / nodes[sphere].high.x);
    __global const Surface* own = surfaces + nodes[sphere].right;
    if (own->kind == MATTE) {
      for (own = surfaces + own->first; own->kind == CHECKER;) {
        const int sum = (int)(floor(origin.x * own->number) + floor(origin.z * own->number));
        own = surfaces + (sum % 2 == 0 ? own->first : own->second);
      }
      direction = add(normal, scaled(any_direction(state), 0.999F));
    } else if (own->kind == METAL) {
      direction = add(mirrored(direction, normal), scaled(any_direction(state), own->number));
    } else {
      direction = through_glass(own->number, direction, normal, state);
    }
    weight = mul(weight, own->colour);
    direction = unit(direction);
  }
}

__kernel void trace(__global const Node* nodes, __global const Surface* surfaces,
                    __global uchar* pixels, Vec eye, int samples) {
  const size_t index = get_global_id(1) * get_global_size(0) + get_global_id(0);
  const float width = (float)get_global_size(0);
  const float height = (float)get_global_size(1);
  uint state = (uint)index * 2654435761U;
  Vec sum = {0, 0, 0};
  for (int sample = 0; sample < samples; ++sample) {
    const float x = (2 * ((float)get_global_id(0) + next(&state)) - width) / height;
    const float y = 1 - 2 * ((float)get_global_id(1) + next(&state)) / height;
    sum = add(sum, light_along(nodes, surfaces, eye, unit((Vec){x, y - 0.45F, 2.4F}), &state));
  }
  sum = scaled(sum, 1 / (float)samples);
  pixels[3 * index] = (uchar)(255 * sqrt(less(sum.x, 1)));
  pixels[3 * index + 1] = (uchar)(255 * sqrt(less(sum.y, 1)));
  pixels[3 * index + 2] = (uchar)(255 * sqrt(less(sum.z, 1)));
}

__device__ int helper(int value);

__global__ void scale(int* value) { *value = helper(*value); }

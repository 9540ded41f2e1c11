__device__ int unused_variable = 1;

__global__ void unused_kernel(int* value) { *value = unused_variable; }

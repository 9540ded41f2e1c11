__device__ int counter = 3;
__constant__ int factor = 4;

static __global__ void private_kernel(int* value) { *value = 5; }

void launch_private() { private_kernel<<<1, 1>>>(nullptr); }

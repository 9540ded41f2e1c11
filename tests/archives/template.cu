template <class T>
__global__ void fill(T* value) {
  *value = 7;
}

template __global__ void fill<int>(int*);

// Holds 1 GiB on the first GPU and keeps it busy until killed.
#include <cstdio>

__global__ void spin(float *data)
{
    float value = data[threadIdx.x];
    for (int i = 0; i < 1000000; i++)
        value = value * 0.999f + 1;
    data[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

int main()
{
    float *data;
    cudaError_t status = cudaMalloc(&data, 1 << 30);
    while (status == cudaSuccess) {
        spin<<<2048, 256>>>(data);
        status = cudaGetLastError();
        if (status == cudaSuccess)
            status = cudaDeviceSynchronize();
    }
    fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return 1;
}

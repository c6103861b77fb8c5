#include "cuda/kernels/deliver.h"

namespace tercel::cuda {
namespace {

template <class T>
__device__ void copy_range(const Parcel& parcel, int begin, int end) {
  for (int i = begin + static_cast<int>(threadIdx.x); i < end; i += deliver_threads) {
    static_cast<T*>(parcel.to)[i] = static_cast<const T*>(parcel.from)[i];
  }
}

__global__ void __launch_bounds__(deliver_threads)
    copy_parcels(const __grid_constant__ DeliverArguments arguments) {
  const Parcel& parcel = arguments.parcels[blockIdx.x];
  const int vectors = parcel.bytes / 16;
  copy_range<uint4>(parcel, 0, vectors);
  copy_range<char>(parcel, vectors * 16, parcel.bytes);
}

}  // namespace

Entry<DeliverArguments> deliver() { return copy_parcels; }

}  // namespace tercel::cuda

// Stands in for kernels/hopper/ in a build that leaves those out. `mma.sync` then runs the layers.

#include "cuda/kernels/hopper/attention.h"
#include "cuda/kernels/hopper/stem.h"

namespace tercel::cuda::hopper {

Entry<ConvArguments> streaming_conv(int /*tile*/) { return nullptr; }
Entry<ConvArguments> halo_conv(int /*tile*/) { return nullptr; }
Entry<WarpgroupAttentionArguments> wgmma_attention(int /*width*/) { return nullptr; }
Entry<FirstConvArguments> stem() { return nullptr; }

}  // namespace tercel::cuda::hopper

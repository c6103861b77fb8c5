#include "cuda/kernels/pool.h"
#include "cuda/kernels/vectors.cuh"

namespace tercel::cuda {
namespace {

template <class T>
constexpr int vector_length = 16 / sizeof(T);

/// Sixteen bytes of elements, and their maximum without a conversion.
template <class T>
struct Maximum {
  static constexpr bool is_half = sizeof(T) == 2;

  uint4 bits;

  __device__ static Maximum filled(std::uint32_t word) { return {{word, word, word, word}}; }
  __device__ static Maximum least() {
    return filled(sizeof(T) == 1 ? 0 : is_half ? 0xfc00fc00 : 0xff800000);
  }

  __device__ void include(const uint4& other) {
    const auto larger = [](std::uint32_t a, std::uint32_t b) {
      if (sizeof(T) == 1) return __vmaxu4(a, b);
      return is_half ? max_halves(a, b)
                     : __float_as_uint(fmaxf(__uint_as_float(a), __uint_as_float(b)));
    };
    bits = {larger(bits.x, other.x), larger(bits.y, other.y), larger(bits.z, other.z),
            larger(bits.w, other.w)};
  }

  __device__ void store(T* to, int count) const {
    if (count >= vector_length<T>) {
      *reinterpret_cast<uint4*>(to) = bits;
      return;
    }
#pragma unroll
    for (int i = 0; i < vector_length<T> - 1; ++i) {
      if (i < count) to[i] = reinterpret_cast<const T*>(&bits)[i];
    }
  }
};

/// Calls `visitor` with the vector of each tap that takes part in an output pixel.
template <class T, class Visitor>
__device__ void for_each_tap(const PoolArguments& arguments, int pixel, int channel,
                             Visitor visitor) {
  const Sliding& rows = arguments.rows;
  const Sliding& columns = arguments.columns;
  const Pixel at = pixel_at(pixel, rows.output, columns.output);
  const int taps = rows.kernel.value() * columns.kernel.value();
  constexpr int in_flight = 9;
  const int team = 1 << arguments.team_shift;
  for (int first = (lane_id() & (team - 1)) * in_flight; first < taps; first += team * in_flight) {
    uint4 vectors[in_flight];
    bool takes_part[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const auto [dy, dx] = columns.kernel.divide(first + i);
      const int y = rows.start(at.y) + dy * rows.dilation;
      const int x = columns.start(at.x) + dx * columns.dilation;
      const bool inside = first + i < taps && rows.contains(y) && columns.contains(x);
      takes_part[i] = inside || (arguments.pads_are_zeros && first + i < taps &&
                                 y < rows.input + arguments.bottom_pad &&
                                 x < columns.input + arguments.right_pad);
      const int source = (at.image * rows.input + y) * columns.input + x;
      vectors[i] = {};
      if (inside)
        vectors[i] = *reinterpret_cast<uint4*>(channel_at<T>(arguments.input, source, channel));
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (takes_part[i]) visitor(vectors[i]);
    }
  }
}

template <class T, bool IsMax>
__global__ void __launch_bounds__(pool_threads)
    pool(const __grid_constant__ PoolArguments arguments) {
  let_next_kernel_start();
  const int team = 1 << arguments.team_shift;
  const int thread = thread_number(arguments.backwards) >> arguments.team_shift;
  const bool stores = thread < arguments.threads && (lane_id() & (team - 1)) == 0;
  const auto [pixel, vector] = arguments.vectors.divide(min(thread, arguments.threads - 1));
  const int channel = vector * vector_length<T>;
  T* const to = channel_at<T>(arguments.output, pixel, channel);
  await_earlier_kernels();

  if constexpr (IsMax) {
    auto most = Maximum<T>::least();
    for_each_tap<T>(arguments, pixel, channel, [&](const uint4& tap) { most.include(tap); });
    for (int distance = 1; distance < team; distance *= 2) {
      const auto other = [=](std::uint32_t word) { return __shfl_xor_sync(~0U, word, distance); };
      most.include(
          {other(most.bits.x), other(most.bits.y), other(most.bits.z), other(most.bits.w)});
    }
    if (stores) most.store(to, arguments.channels - channel);
  } else {
    float sums[vector_length<T>] = {};
    float count = 0;
    for_each_tap<T>(arguments, pixel, channel, [&](const uint4& tap) {
      float values[vector_length<T>];
      load_vector(values, reinterpret_cast<const T*>(&tap));
#pragma unroll
      for (int i = 0; i < vector_length<T>; ++i) sums[i] += values[i];
      ++count;
    });
    for (int distance = 1; distance < team; distance *= 2) {
      count += __shfl_xor_sync(~0U, count, distance);
#pragma unroll
      for (float& sum : sums) sum += __shfl_xor_sync(~0U, sum, distance);
    }
    const float share = 1 / fmaxf(count, 1);
#pragma unroll
    for (float& sum : sums) sum *= share;
    if (stores) store_up_to(arguments.channels - channel, to, sums);
  }
}

/// The maximum over one axis of a window, whose elements are `step` apart.
template <class T>
__device__ Maximum<T> pool_line(const uint4* line, int step, const Sliding& axis, int output) {
  auto most = Maximum<T>::least();
  const int end = min(axis.start(output) + axis.kernel.value(), axis.input);
#pragma unroll 4
  for (int i = max(axis.start(output), 0); i < end; ++i) most.include(line[i * step]);
  return most;
}

template <class T>
__global__ void __launch_bounds__(image_pool_threads)
    pool_image(const __grid_constant__ PoolArguments arguments) {
  let_next_kernel_start();
  const Sliding& rows = arguments.rows;
  const Sliding& columns = arguments.columns;
  const auto [image, vector] = arguments.vectors.divide(blockIdx.x);
  const int area = rows.input * columns.input;
  const int width = columns.output.value();
  auto* const plane = reinterpret_cast<uint4*>(shared_memory());
  uint4* const across = plane + area;

  await_earlier_kernels();
  for (int i = threadIdx.x; i < area; i += blockDim.x) {
    copy_async(shared_address(plane + i),
               channel_at<T>(arguments.input, image * area + i, vector * vector_length<T>));
  }
  commit_copies();
  await_copies<0>();
  __syncthreads();
  for (int i = threadIdx.x; i < rows.input * width; i += blockDim.x) {
    const auto [y, x] = columns.output.divide(i);
    across[i] = pool_line<T>(plane + y * columns.input, 1, columns, x).bits;
  }
  __syncthreads();
  const int outputs = rows.output.value() * width;
  for (int i = threadIdx.x; i < outputs; i += blockDim.x) {
    const auto [y, x] = columns.output.divide(i);
    pool_line<T>(across + x, width, rows, y)
        .store(channel_at<T>(arguments.output, image * outputs + i, vector * vector_length<T>),
               arguments.channels - vector * vector_length<T>);
  }
}

template <class T>
__global__ void __launch_bounds__(pool_threads)
    resample_pixels(const __grid_constant__ ResampleArguments arguments) {
  constexpr int length = vector_length<T>;
  let_next_kernel_start();
  const int thread = thread_number(arguments.backwards);
  if (thread >= arguments.threads) return;
  const Images& apart = arguments.apart;
  const bool by_planes = apart.channel_stride > 1;
  const Division place = (by_planes ? arguments.pixels : arguments.vectors).divide(thread);
  const int pixel = by_planes ? place.remainder : place.quotient;
  const int channel = (by_planes ? place.quotient : place.remainder) * length;
  const Pixel at = pixel_at(pixel, arguments.height, arguments.width);
  const ResampleTap row = arguments.taps[at.y];
  const ResampleTap column = arguments.taps[arguments.height.value() + at.x];
  await_earlier_kernels();

  const auto load = [&](float(&to)[length], int y, int x) {
    const int source = (at.image * arguments.input_height + y) * arguments.input_width + x;
    load_vector(to, channel_at<T>(arguments.input, source, channel));
  };
  float values[length];
  load(values, row.low, column.low);
  if (row.fraction != 0 || column.fraction != 0) {
    float others[3][length];
    load(others[0], row.low, column.high);
    load(others[1], row.high, column.low);
    load(others[2], row.high, column.high);
    // Where both taps are one pixel, each gives half: an infinity times zero would be NaN.
    const float right = column.fraction == 0 ? 0.5F : column.fraction;
    const float lower = row.fraction == 0 ? 0.5F : row.fraction;
#pragma unroll
    for (int i = 0; i < length; ++i) {
      values[i] = (1 - lower) * ((1 - right) * values[i] + right * others[0][i]) +
                  lower * ((1 - right) * others[1][i] + right * others[2][i]);
    }
  }
  const int count = arguments.channels - channel;
  if (apart.data == nullptr)
    return store_up_to(count, channel_at<T>(arguments.output, pixel, channel), values);
  visit_elements(apart.data, apart.element, [&](auto* data) {
    if (arguments.apart_in_vectors)
      return store_up_to(count, data + (apart.offset(at) + channel), values);
#pragma unroll
    for (int i = 0; i < length; ++i) {
      if (i < count)
        convert(data[apart.offset(at) + (channel + i) * apart.channel_stride], values[i]);
    }
  });
}

}  // namespace

Entry<PoolArguments> max_pool(Element element) {
  if (element == Element::u8) return pool<std::uint8_t, true>;
  return element == Element::f16 ? pool<__half, true> : pool<float, true>;
}

Entry<PoolArguments> average_pool(Element element) {
  return element == Element::f16 ? pool<__half, false> : pool<float, false>;
}

Entry<PoolArguments> max_pool_by_image(Element element) {
  return element == Element::f16 ? pool_image<__half> : pool_image<std::uint8_t>;
}

Entry<ResampleArguments> resample(Element element) {
  if (element == Element::u8) return resample_pixels<std::uint8_t>;
  return element == Element::f16 ? resample_pixels<__half> : resample_pixels<float>;
}

}  // namespace tercel::cuda

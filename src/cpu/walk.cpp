#include "cpu/walk.h"

namespace tercel::cpu {

template <class Wide>
void Run::read(Wide* to) const {
  visit_dtype(dtype, [&]<class T>(T) {
    const auto* from = reinterpret_cast<const T*>(data);
    for (Index i = 0; i < count; ++i) to[i] = convert<Wide>(from[i * stride]);
  });
}

template <class Wide>
void Run::write(const Wide* from) const {
  visit_dtype(dtype, [&]<class T>(T) {
    auto* to = reinterpret_cast<T*>(data);
    for (Index i = 0; i < count; ++i) to[i * stride] = convert<T>(from[i]);
  });
}

template void Run::read(Index*) const;
template void Run::read(double*) const;
template void Run::write(const Index*) const;
template void Run::write(const double*) const;

}  // namespace tercel::cpu

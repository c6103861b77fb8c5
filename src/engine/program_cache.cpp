#include "engine/program_cache.h"

namespace tercel {

Program ProgramCache::obtain(const TensorTypes& inputs, const std::function<Program()>& build) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Slot> slot =
      slots_.obtain([&](const auto& known) { return known->inputs == inputs; },
                    [&] { return std::shared_ptr<Slot>(new Slot{inputs}); });
  lock.unlock();

  const std::lock_guard building(slot->building);
  if (!slot->program) slot->program = build();
  lock.lock();
  latest_ = inputs;
  return *slot->program;
}

TensorTypes ProgramCache::latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

}  // namespace tercel

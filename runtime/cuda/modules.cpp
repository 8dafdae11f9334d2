#include "runtime/cuda/modules.h"

#include <algorithm>

#include "runtime/descriptor/message.h"

namespace ndk::rt::cuda {

std::shared_ptr<const LoadedCode> Modules::load(const std::string& code,
                                                std::span<const std::string> names) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = byCode_.find(code); found != byCode_.end()) return found->second;
  }
  const OutsideCapture outside(driver_);
  const auto module = std::make_shared<Module>();
  module->handle = loadText(code);
  int status = 0;
  for (const std::string& name : names) {
    Handle function = nullptr;
    if (status == 0) status = driver_.moduleGetFunction(&function, module->handle, name.c_str());
    module->functions.push_back(function);
  }
  const std::lock_guard lock(mutex_);
  if (status == 0 && byCode_.try_emplace(code, module).second) return module;
  // It is of no use, or another thread has loaded the same.
  spare_.push_back(module->handle);
  driver_.check(status, "load the kernel");
  return byCode_.at(code);
}

Handle Modules::loadText(const std::string& code) const {
  char log[2048] = {};
  int options[] = {kJitErrorLog, kJitErrorLogSize};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log - 1)};
  Handle module = nullptr;
  if (const int status = driver_.moduleLoadDataEx(&module, code.c_str(), 2, options, values)) {
    throw DeviceError(join("cannot load the kernel on ", device_.name, " (sm_",
                           device_.architecture, "): ", driver_.describe(status),
                           status == kPtxTooNew ? "; update the NVIDIA driver" : "",
                           *log ? "\n" : "", std::string_view(log)));
  }
  return module;
}

void Modules::unloadUnused() {
  // Only `load` adds a holder, so under the lock an unused module stays so.
  const auto isUnused = [](const auto& entry) {
    return entry.second.use_count() == 1 && !entry.second->isInGraph;
  };
  std::vector<Handle> unused;
  {
    const std::lock_guard lock(mutex_);
    if (spare_.size() + std::ranges::count_if(byCode_, isUnused) < kMostUnused) return;
    unused.swap(spare_);
    for (auto entry = byCode_.begin(); entry != byCode_.end();) {
      if (isUnused(*entry)) {
        unused.push_back(entry->second->handle);
        entry = byCode_.erase(entry);
      } else {
        ++entry;
      }
    }
  }
  const OutsideCapture outside(driver_);
  driver_.check(driver_.ctxSynchronize(), "finish the work on the GPU");
  for (const Handle module : unused) driver_.moduleUnload(module);
}

}  // namespace ndk::rt::cuda

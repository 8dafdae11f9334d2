#include "compiler/pipeline/runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "compiler/support/invariant.h"

namespace ndk::middle {

void Runner::time(std::string_view name, const std::function<void()>& step) const {
  if (trace_ == nullptr) return step();
  const auto start = std::chrono::steady_clock::now();
  step();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  auto& seconds = trace_->seconds;
  auto entry = std::ranges::find(seconds, name, &std::pair<std::string_view, double>::first);
  if (entry == seconds.end()) entry = seconds.emplace(entry, name, 0);
  entry->second += taken.count();
}

void Runner::runOne(std::string_view name, const std::function<void()>& pass,
                    const std::function<std::string()>& print,
                    const std::function<void()>& verify) const {
  time(name, pass);
  if (trace_ != nullptr && (trace_->printAfter == name || trace_->printAfter == "all"))
    trace_->print(fmt::format("// after {}\n{}", name, print()));
  if (!verifies_) return;
  try {
    verify();
  } catch (const InternalError& error) {
    throw InternalError(fmt::format("after the pass {}: {}", name, error.fault()));
  }
}

}  // namespace ndk::middle

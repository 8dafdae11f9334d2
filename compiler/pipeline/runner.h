#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ndk::middle {

/// What a developer of the compiler asks to see of the passes. It serves one thread.
struct Trace {
  std::string printAfter;                       ///< A pass's name, "all", or empty.
  std::function<void(std::string_view)> print;  ///< Takes that text.
  /// The seconds that each pass has taken in all, in the order of their first runs.
  std::vector<std::pair<std::string_view, double>> seconds;
};

/// A step that changes a `Unit` of IR.
template <class Shared, class Unit>
struct Pass {
  std::string_view name;
  void (*run)(Shared& shared, Unit& unit) = nullptr;
};

/// Does the chores around each pass: timing it, printing its result, and verifying that.
class Runner {
 public:
  /// `trace` may be null.
  Runner(bool verifies, Trace* trace) : verifies_(verifies), trace_(trace) {}

  /// For a step that leaves no IR of ours to look at.
  void time(std::string_view name, const std::function<void()>& step) const;

  /// Needs `printed(shared, unit)` and `verified(shared, unit)`. The error for IR that is broken
  /// names the pass that broke it.
  template <class Shared, class Unit, std::size_t Count>
  void run(const Pass<Shared, Unit> (&passes)[Count], Shared& shared, Unit& unit) const {
    for (const Pass<Shared, Unit>& pass : passes) {
      runOne(
          pass.name, [&] { pass.run(shared, unit); }, [&] { return printed(shared, unit); },
          [&] { verified(shared, unit); });
    }
  }

 private:
  void runOne(std::string_view name, const std::function<void()>& pass,
              const std::function<std::string()>& print, const std::function<void()>& verify) const;

  bool verifies_;
  Trace* trace_;
};

}  // namespace ndk::middle

#pragma once

#include <functional>
#include <span>

#include "compiler/analysis/safety/facts.h"
#include "compiler/ir/function.h"
#include "runtime/descriptor/descriptor.h"

namespace ndk::interp {

/// One access that an item makes. The spans last only as long as the call that shows them.
struct Observation {
  std::span<const std::int64_t> item;  ///< One index for each of `Kernel::axes`.
  ir::StmtKind kind = ir::StmtKind::Load;
  ir::ArrayId array = ir::ArrayId::None;
  ir::SiteId site = ir::SiteId::None;
  std::span<const std::int64_t> index;  ///< Before any boundary mode.
  bool fails = false;
};
using Observer = std::function<void(const Observation&)>;

/// Gives `variant` the steps and entry that run `kernel` unscheduled: every fill, then item after
/// item, with every access checked whatever `facts` say of it. Site numbers are the kernel's.
/// Items go on after a failure, unless `facts` ruled it out: that throws `InternalError`. With
/// empty `facts` nothing is ruled out, and the axes nest as written.
void attachReference(const ir::Kernel& written, const safety::Facts& facts, rt::Variant& variant,
                     Observer observer = {});

/// For kernels whose results cannot depend on the order of their items.
struct SimulatorOptions {
  bool watchesWrites = false;  ///< Two unordered writes that change one element are a race.
  bool runsBackwards = false;  ///< The last block and thread come first.
};

/// Gives `variant` entries that run GPU functions thread by thread. A divergent barrier, a
/// misaligned or out-of-range access, a race in shared memory, and one in global memory between the
/// stages of a resident grid throw `InternalError`.
/// Its steps gain what those checks need, and one that fills the temporaries with garbage.
void attachSimulator(std::span<const ir::Function> functions, rt::Variant& variant,
                     SimulatorOptions options = {});

}  // namespace ndk::interp

#include "compiler/resident/replication.h"

#include "compiler/plan/gpu/hardware.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr int kMostCellBytes = 128;
constexpr std::size_t kMostCells = 32;

/// 0 unless it is small, and the same in every call.
int bytesOfCell(const Workspace& work, Memory memory) {
  if (memory.first == rt::Word::Kind::Array) {
    const Array& array = work.arrays[memory.second];
    return array.shape.empty() ? sizeOf(array.type) : 0;
  }
  const std::int64_t bytes = work.temporaries[memory.second].second.integer().value_or(0);
  return bytes <= kMostCellBytes ? static_cast<int>(bytes) : 0;
}

/// Atomics may round differently in each block, and a failure must stop the grid.
bool givesSameEverywhere(const Function& function) {
  return !anyStmt(function.body, [](const Stmt& stmt) {
    return stmt.isAtomic() || stmt.kind == StmtKind::Report;
  });
}

/// Whether some threads may store to an array while those that skip the branch still load it. They
/// drop what they load, but in shared memory a sanitizer would report the race.
bool storesUnderLoad(const Block& block, std::set<ArrayId>& outside, std::set<ArrayId>& loaded) {
  return std::ranges::any_of(block, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Barrier) outside = loaded = {};
    if (stmt.kind == StmtKind::Load) loaded.insert(stmt.array);
    if (stmt.kind == StmtKind::Store) return outside.contains(stmt.array);
    if (stmt.kind != StmtKind::If) return storesUnderLoad(stmt.body, outside, loaded);
    std::set<ArrayId> before = loaded, inside = loaded;
    return storesUnderLoad(stmt.body, before, inside) ||
           storesUnderLoad(stmt.otherwise, before, inside);
  });
}

bool canReplicate(const Function& function) {
  std::set<ArrayId> outside, loaded;
  return givesSameEverywhere(function) &&
         (function.threads == 1 || !storesUnderLoad(function.body, outside, loaded));
}

/// An asynchronous copy can read only global memory.
bool takesAddressOf(const Function& function, ArrayId array) {
  return anyStmt(function.body, [&](const Stmt& stmt) {
    return stmt.kind == StmtKind::Address && stmt.array == array;
  });
}

}  // namespace

int Replication::sharedBytes() const {
  int bytes = 0;
  for (const auto& [memory, cell] : cells)
    bytes += cell.count * sizeOf(cell.type) + kWidestAccessBytes;
  return bytes;
}

Replication planReplication(const Workspace& work, const Launches& launches, StepRun steps) {
  std::map<const rt::Step*, std::set<Memory>> writes;
  std::map<Memory, std::set<Type>> types;
  std::set<Memory> staysGlobal = hostUsesOf(work, steps).swapped;
  Replication plan;
  forEachStep(steps, [&](const rt::Step& step) {
    if (step.kind != rt::StepKind::Launch) return;
    const Function& function = launches.functions[step.function];
    if (hasOneBlock(work.variant.sizes, step) && canReplicate(function))
      plan.launches.insert(&step);
    for (std::size_t k = 0; k < step.words.size(); ++k) {
      if (!isMemory(step.words[k])) continue;
      const Memory memory = memoryOf(step.words[k]);
      const Argument& argument = function.arguments[k];
      types[memory].insert(function[argument.array].type);
      if (!argument.readOnly) writes[&step].insert(memory);
      if (takesAddressOf(function, argument.array)) staysGlobal.insert(memory);
    }
  });
  for (const auto& [memory, seenAs] : types) {
    const int count = bytesOfCell(work, memory) / sizeOf(*seenAs.begin());
    const bool isWritten = std::ranges::any_of(
        writes, [&](const auto& launch) { return launch.second.contains(memory); });
    if (count > 0 && isWritten && seenAs.size() == 1 && !staysGlobal.contains(memory) &&
        plan.cells.size() < kMostCells)
      plan.cells[memory] = {*seenAs.begin(), count};
  }
  for (std::size_t dropped = 1; dropped > 0;) {
    dropped = 0;
    for (const auto& [launch, written] : writes) {
      if (!std::ranges::all_of(written, [&](Memory memory) { return plan.cells.contains(memory); }))
        dropped += plan.launches.erase(launch);
      for (const Memory memory : written)
        dropped += plan.launches.contains(launch) ? 0 : plan.cells.erase(memory);
    }
  }
  return work.tuned("replicate", 1) != 0 ? plan : Replication();
}

}  // namespace ndk::middle

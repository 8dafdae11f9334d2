#pragma once

#include <functional>
#include <set>
#include <span>

#include "compiler/ir/function.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The functions that the steps of `Workspace::variant` launch.
struct Launches {
  std::vector<ir::Function> functions;
};

using StepRun = std::span<const rt::Step>;

/// Visits each step before those inside it.
void forEachStep(StepRun steps, const std::function<void(const rt::Step&)>& visit);
bool hasStep(StepRun steps, rt::StepKind kind);

/// A parameter or a temporary.
using Memory = std::pair<rt::Word::Kind, int>;

inline bool isMemory(const rt::Word& word) {
  return word.kind == rt::Word::Kind::Array || word.kind == rt::Word::Kind::Temporary;
}
inline Memory memoryOf(const rt::Word& word) { return {word.kind, word.index}; }

/// What some steps do with the state of the host.
struct HostUses {
  std::set<int> read;      ///< Variables.
  std::set<int> set;       ///< Variables, but for those that count a `Repeat`.
  std::set<int> counters;  ///< The variables of its `Repeat`s.
  std::set<int> exits;     ///< Those of the `Repeat`s around it that it may leave.
  std::set<Memory> used;
  std::set<Memory> swapped;

  bool changes(int variable) const { return set.contains(variable) || counters.contains(variable); }
};

HostUses hostUsesOf(const Workspace& work, StepRun steps);

/// The variables on which the size of `memory` depends.
std::set<int> variablesSizing(const Workspace& work, Memory memory);

/// True of a launch that never has more than one block.
bool hasOneBlock(const rt::Sizes& sizes, const rt::Step& launch);

}  // namespace ndk::middle

#pragma once

#include "compiler/derivative/liveness.h"
#include "compiler/derivative/tapes.h"

namespace ndk::derivative {

/// What runs between the forward and the backward sweep of a statement.
struct Between {
  Live live;                      ///< At its start.
  std::set<ir::ArrayId> written;  ///< By it.
};

/// What lies around a statement.
struct Surroundings {
  Loops loops;
  std::map<ir::ArrayId, std::size_t> depths;  ///< How many of those are outside each local's life.
};

struct Sweeps {
  ir::Block forward;   ///< The primal part, with what it stores for the other.
  ir::Block backward;  ///< The adjoint.
};

/// Gives code that runs the primal part of a block as far as need be, and then its adjoint.
using Reverser = std::function<ir::Block(const ir::Block&)>;

/// The sweeps of a branch or a loop. Its adjoint *replays* the primal code of each iteration, so
/// the forward sweep stores only what that reads from outside and would find changed: each value
/// that is loaded, or a copy of the array, whichever is less. Any other array of the statement's
/// that the backward sweep reads, it must find as it was before the forward one.
Sweeps sweepsOf(Draft& draft, ir::Stmt compound, Surroundings& around, const Between& between,
                const Reverser& reverse);

}  // namespace ndk::derivative

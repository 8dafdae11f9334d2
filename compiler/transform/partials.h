#pragma once

#include "compiler/analysis/loops.h"
#include "compiler/variant/workspace.h"

/// A reduction in two stages: the items of one each make a partial result, and the next combines
/// those in a fixed order.
namespace ndk::middle {

/// Where a partial result builds up.
enum class PartialHome : std::uint8_t {
  NewVariable,  ///< In the reducer's variable, which is yet to be declared.
  OldVariable,  ///< In the reducer's variable, which is in scope.
  Buffer,       ///< In its element of the buffer, so that it needs no storing.
};

/// The code for the partial results at one point of some axes.
struct Partials {
  std::vector<ir::ArrayId> buffers;  ///< One for each reducer, with a dim for each axis.
  ir::Block start;                   ///< `s = identity`
  ir::Block store;                   ///< `buffer(point) = s`
  ir::Block combine;                 ///< `s = s + buffer(point)`, for a later stage.
};

/// Splits each of `reducers` into a partial result for each point of `axes`, in new temporaries
/// of this `name`.
Partials makePartials(Workspace& work, const std::vector<Reducer>& reducers,
                      const std::vector<Dimension>& axes, const std::string& name,
                      PartialHome home);

/// Declares the variable of each reducer as its identity.
ir::Block declareReducers(const std::vector<Reducer>& reducers);

}  // namespace ndk::middle

#pragma once

#include <optional>

#include "compiler/schedule/workspace.h"

/// Changes to which axes and loops a nest has, and in what order.
namespace ndk::schedule {

/// Drops axes of extent 1, and sorts the rest so that the last runs through memory.
void orderAxes(Workspace& work, Nest& nest);

/// Makes axes `outer` and `outer + 1` one. The division that parts them again cancels for every
/// array that is contiguous across both.
void mergeAxes(Workspace& work, std::vector<Dimension>& axes, std::size_t outer, ir::Block& body);
void mergeAllAxes(Workspace& work, std::vector<Dimension>& axes, ir::Block& body);
/// Merges the neighbours for which nothing would be left of that division.
void mergeFreeAxes(Workspace& work, std::vector<Dimension>& axes, ir::Block& body);
bool isFreeToMerge(Workspace& work, const ir::Block& body, const Dimension& outer,
                   const Dimension& inner);
bool isContiguousAcross(Workspace& work, const ir::Stmt& access, const Dimension& outer,
                        const Dimension& inner);

/// Turns an axis whose extent is a constant into work within each item.
void absorbAxis(Workspace& work, Nest& nest, std::size_t position);

/// Makes an axis of a loop that is all that an item does, if its rounds are independent.
bool promoteLoop(Workspace& work, Nest& nest);

/// The one loop inside `outer` that does all its work, so that its rounds can be shared out
/// across all of `outer`; or null.
const ir::Stmt* soleInnerLoop(Workspace& work, const ir::Stmt& outer);

/// A long loop to be cut into chunks, which become a new first axis.
struct Cut {
  std::size_t statement = 0;  ///< The top-level loop, which `canCut`.
  ir::Expr counter;           ///< Its own, or that of a `soleInnerLoop`, with fixed bounds.
  ir::Expr chunks;            ///< At most this many; above 0.
  std::int64_t unit = 1;      ///< Each chunk but the last is a multiple of this.
};

bool canCut(Workspace& work, const Nest& nest, std::size_t statement);

/// The nests to be launched around the chunks.
struct AroundChunks {
  /// Runs the earlier loops of each item once, where every chunk would otherwise repeat them.
  std::optional<Nest> before;
  /// Combines the partial results, in order, and does the rest of each item.
  std::optional<Nest> after;
};

/// Leaves the chunked loop in `nest`.
AroundChunks cutLoop(Workspace& work, Nest& nest, const Cut& cut);

/// A new working buffer with an element for each item along `axes`, and the item's own element.
ir::Element elementForEachItem(Workspace& work, const std::vector<Dimension>& axes,
                               std::string name, ir::Type type);

}  // namespace ndk::schedule

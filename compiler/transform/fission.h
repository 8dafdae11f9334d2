#pragma once

#include <optional>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The start of an item, made fit for several stages or items to repeat.
struct RepeatableStart {
  ir::Block code;             ///< It gives the same variables the same values, and has no effect.
  std::optional<Stage> once;  ///< If set, it must be launched before any that has `code`.
};

/// For the statements of `stage` before the top-level `loop`, for which `canCutBefore` must hold.
/// Those that take long, have effects, or load what is written up to the end of `loop` are left to
/// `once`, and loads of what they gave take their place.
///
///     y(i) = 0             once: y(i) = 0            code: a.1 = a(i)
///     a.1 = a(i)                 a.1 = a(i)                s = s.1(i)
///     for k: s = s + e           for k: s = s + e
///                                s.1(i) = s
RepeatableStart repeatableStart(Workspace& work, const Stage& stage, std::size_t loop);

/// A stage like `model`, whose body is a fresh and simplified copy of `body`.
Stage stageLike(Workspace& work, const Stage& model, ir::Role role, const ir::Block& body);

}  // namespace ndk::middle

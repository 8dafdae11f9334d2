#pragma once

#include "compiler/schedule/specialise.h"

/// The launches around a kernel's own.
namespace ndk::schedule {

/// Gives the nests that fill just the border of each large output whose inside the items store, and
/// marks it as overwritten.
std::vector<Nest> fillBorders(Workspace& work, Program& program);

/// The nests that give outputs their initial values, where those can be seen. An output that
/// `nests` update once for each element gets none: the update is made to start from that value.
std::vector<Nest> fillsFor(Workspace& work, const Program& program, std::vector<Nest>& nests);

/// A nest that sets each element of `array` to `value`, converted.
Nest filling(Workspace& work, ir::ArrayId array, ir::Expr value);
/// A nest that converts each element of `from` into the one of `to`.
Nest copying(Workspace& work, ir::ArrayId to, ir::ArrayId from, std::string purpose);

}  // namespace ndk::schedule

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

struct Shadows {
  std::vector<Nest> before;
  std::vector<Nest> after;
};

/// Makes the program use a `float32` copy of each half output that it would otherwise round more
/// than once while accumulating. Gives the nests that make the copies and write them back.
Shadows shadowHalfOutputs(Workspace& work, Program& program);

}  // namespace ndk::schedule

#pragma once

#include "tools/python/extension/support.h"

namespace ndk::python {

/// Defines `Callable`, the base of `ndkernel.Kernel`. It is written against Python's own interface,
/// so that a call arrives by vectorcall with nothing in between.
void defineCallable(nb::module_& module);

}  // namespace ndk::python

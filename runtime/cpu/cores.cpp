#include "runtime/cpu/cores.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <fstream>
#include <vector>

namespace ndk::rt::cpu {
namespace {

/// Those that are loaded, under whatever names wheels have given them.
std::vector<std::string> openMpLibraries() {
  std::vector<std::string> paths;
  const auto collect = [](dl_phdr_info* library, std::size_t, void* list) {
    const std::string path = library->dlpi_name;
    for (const char* name : {"/libgomp", "/libomp", "/libiomp"}) {
      if (path.find(name) != std::string::npos)
        static_cast<decltype(paths)*>(list)->push_back(path);
    }
    return 0;
  };
  dl_iterate_phdr(collect, &paths);
  return paths;
}

/// If `library` has bound this thread to `cores`, adds its other places, which it made from the
/// cores that the process had before.
void addPlaces(void* library, cpu_set_t& cores) {
  const auto binds = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_proc_bind"));
  const auto countPlaces = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_places"));
  const auto countCores = reinterpret_cast<int (*)(int)>(dlsym(library, "omp_get_place_num_procs"));
  const auto listCores =
      reinterpret_cast<void (*)(int, int*)>(dlsym(library, "omp_get_place_proc_ids"));
  if (!binds || !countPlaces || !countCores || !listCores || binds() == 0) return;
  cpu_set_t all = cores;
  bool isBound = false;
  for (int place = 0; place < countPlaces(); ++place) {
    std::vector<int> listed(countCores(place));
    listCores(place, listed.data());
    cpu_set_t own{};
    for (const int core : listed) CPU_SET(core, &own);
    isBound |= CPU_EQUAL(&own, &cores);
    CPU_OR(&all, &all, &own);
  }
  if (isBound) cores = all;
}

/// Of one cgroup's folder, in either version of the interface.
std::optional<double> quotaIn(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

cpu_set_t coresOfProcess() {
  cpu_set_t own{};
  if (sched_getaffinity(0, sizeof own, &own) != 0) return own;
  cpu_set_t cores = own;
  for (const std::string& path : openMpLibraries()) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    addPlaces(library, cores);
    dlclose(library);
    sched_setaffinity(0, sizeof own, &own);  // Being asked may have made the library start.
  }
  return cores;
}

std::optional<double> quotaOfCores(const std::string& root) {
  std::optional<double> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string number, controllers, path;
  while (getline(getline(getline(groups, number, ':'), controllers, ':'), path)) {
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos)
      continue;
    const std::string mount =
        root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    for (path += '/'; path.find('/') != std::string::npos;) {
      path.erase(path.rfind('/'));
      if (const auto quota = quotaIn(mount + path))
        least = std::min(*quota, least.value_or(*quota));
    }
  }
  return least;
}

}  // namespace ndk::rt::cpu

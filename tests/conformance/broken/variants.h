// Deliberately broken plugins, which prove that the suite can fail. Each is a
// real plugin with one defect patched into a copy of its table.

#ifndef MORTISE_TESTS_CONFORMANCE_BROKEN_VARIANTS_H_
#define MORTISE_TESTS_CONFORMANCE_BROKEN_VARIANTS_H_

#include <vector>

#include "base/rules.h"
#include "mortise/composite.h"
#include "mortise/device.h"
#include "mortise/filesystem.h"

namespace mortise::broken {

// The file of the plugin to wrap, and the name of the variant if there is one.
inline constexpr char kBaseVariable[] = "MORTISE_BROKEN_BASE";
inline constexpr char kDefectVariable[] = "MORTISE_BROKEN_DEFECT";
// A file that grows whenever the server that a variant plays restarts.
inline constexpr char kRestartsVariable[] = "MORTISE_BROKEN_RESTARTS";

inline constexpr bool kNeedsRealSizes = true;

struct Variant {
  const char* name;
  // "posix", "memory", "flat", "reference", "async" or "parallel".
  const char* base;
  const char* caught_by;  // A case, without its subject's label.
  Rule rule;
  void (*patch)();  // Changes what the wrapper offers.
  const char* outcome = "fail";
  bool needs_real_sizes = false;  // The small samples alone miss the defect.
};

struct Tables {
  mortise_plugin plugin;
  mortise_fs_table fs;
  mortise_device_table device;
  mortise_composite_table composite;
};

inline Tables real;     // Those of the base.
inline Tables offered;  // Those of the wrapper.

std::vector<Variant> CallVariants();
std::vector<Variant> ReadingVariants();
std::vector<Variant> WritingVariants();
std::vector<Variant> TimeVariants();
std::vector<Variant> LeftoverVariants();
std::vector<Variant> AttributeVariants();
std::vector<Variant> LinkVariants();
std::vector<Variant> ServiceVariants();
std::vector<Variant> DeviceVariants();
std::vector<Variant> KernelVariants();
std::vector<Variant> SizeVariants();
std::vector<Variant> PrecisionVariants();
std::vector<Variant> VendorOpVariants();
std::vector<Variant> FusionVariants();
std::vector<Variant> CompilerVariants();
std::vector<Variant> ConstantVariants();
std::vector<Variant> CompositeVariants();

// These are caught only with flags of their own, so AllVariants lacks them.
std::vector<Variant> ReadOnlyTimeVariants();  // --expect
std::vector<Variant> HugeFileVariants();      // --large
std::vector<Variant> HookVariants();          // --hook

// These have no defect.
std::vector<Variant> HonestTimes();
Variant HonestSessions();
Variant HonestSparseStore();
Variant HonestWithoutRemoval();
Variant HonestKernels();   // They differ from the reference as far as they may.
Variant OnlyMatMul();      // In float32.
Variant OnlyPrimitives();  // And only in the dtypes that it needs them in.
Variant HonestTf32();      // It declares TF32, and loses all that this allows.
Variant HonestFloat64Compiler();  // It keeps every value more exactly.
std::vector<Variant> HonestVendorOps();
Variant ForbidsBucketCalls();  // It aborts if a bucket is made or removed.

inline std::vector<Variant> AllVariants() {
  std::vector<Variant> all;
  for (const auto some :
       {CallVariants, ReadingVariants, WritingVariants, TimeVariants,
        LeftoverVariants, AttributeVariants, LinkVariants, ServiceVariants,
        DeviceVariants, KernelVariants, SizeVariants, PrecisionVariants,
        VendorOpVariants, FusionVariants, CompilerVariants, ConstantVariants,
        CompositeVariants}) {
    for (const Variant& variant : some()) all.push_back(variant);
  }
  return all;
}

}  // namespace mortise::broken

#endif  // MORTISE_TESTS_CONFORMANCE_BROKEN_VARIANTS_H_

// Offers the first thing that another plugin does, under the name "broken".

#include <dlfcn.h>

#include <cstdlib>

#include "mortise/sdk/abi.h"
#include "variants.h"

namespace mortise::broken {
namespace {

const char* Variable(const char* name) {
  const char* value = secure_getenv(name);
  return value ? value : "";
}

template <typename Table>
void Copy(Table Tables::*table, mortise_offer& offer) {
  real.*table = ReadStruct(static_cast<const Table*>(offer.table));
  offered.*table = real.*table;
  offer.table = &(offered.*table);
}

const mortise_plugin* Wrap() {
  void* base = dlopen(Variable(kBaseVariable), RTLD_NOW | RTLD_LOCAL);
  if (!base) return nullptr;
  real.plugin = *reinterpret_cast<decltype(&mortise_plugin_v1)>(
      dlsym(base, "mortise_plugin_v1"))();
  static mortise_offer offer = real.plugin.offers[0];
  offer.name = ToC("broken");
  const std::string_view id = View(offer.interface_id);
  if (id == MORTISE_FS_INTERFACE) Copy(&Tables::fs, offer);
  if (id == MORTISE_DEVICE_INTERFACE) Copy(&Tables::device, offer);
  if (id == MORTISE_COMPOSITE_INTERFACE) Copy(&Tables::composite, offer);
  offered.plugin = real.plugin;
  offered.plugin.id = ToC("test.broken");
  offered.plugin.offers = &offer;
  offered.plugin.offer_count = 1;
  std::vector<Variant> variants = AllVariants();
  variants.insert(
      variants.end(),
      {HonestKernels(), OnlyMatMul(), OnlyPrimitives(), HonestTf32(),
       HonestFloat64Compiler(), ForbidsBucketCalls(), HonestSessions(),
       HonestSparseStore(), HonestWithoutRemoval()});
  for (const auto some : {HonestVendorOps, HonestTimes, ReadOnlyTimeVariants,
                          HugeFileVariants, HookVariants}) {
    for (const Variant& variant : some()) variants.push_back(variant);
  }
  for (const Variant& variant : variants) {
    if (std::string_view(variant.name) == Variable(kDefectVariable)) {
      variant.patch();
    }
  }
  return &offered.plugin;
}

}  // namespace
}  // namespace mortise::broken

extern "C" const mortise_plugin* mortise_plugin_v1() {
  static const mortise_plugin* const kPlugin = mortise::broken::Wrap();
  return kPlugin;
}

// The library's entry points, which ONNX Runtime calls when it is registered.

#include "plugin/provider.h"
#include "tracing/claims.h"

namespace mortise::onnx {
namespace {

// The runtime is offered one device, and the provider option `device` says
// which of Mortise's it stands for. To list them all would take loading every
// plugin before the user could ask to isolate one, and composites are endless.
OrtStatus* OfferDevice(OrtEpFactory* factory,
                       const OrtHardwareDevice* const* hardware,
                       size_t hardware_count, OrtEpDevice** offered,
                       size_t room, size_t* count) noexcept {
  *count = 0;
  for (size_t i = 0; i < hardware_count && room > 0; ++i) {
    // Inputs and outputs are in the processor's memory, whatever computes.
    if (Api().HardwareDevice_Type(hardware[i]) != OrtHardwareDeviceType_CPU) {
      continue;
    }
    OrtStatus* status = Api().GetEpApi()->CreateEpDevice(
        factory, hardware[i], nullptr, nullptr, offered);
    *count = status ? 0 : 1;
    return status;
  }
  return nullptr;
}

OrtStatus* CreateProvider(OrtEpFactory*, const OrtHardwareDevice* const*,
                          const OrtKeyValuePairs* const*, size_t,
                          const OrtSessionOptions* options,
                          const OrtLogger* logger, OrtEp** provider) noexcept {
  return Answer([&] { *provider = new Provider(options, logger); });
}

OrtEpFactory MakeFactory() {
  OrtEpFactory factory{};
  factory.ort_version_supported = kApiVersion;
  factory.GetName = [](const OrtEpFactory*) noexcept -> const char* {
    return kProviderName;
  };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "Mortise"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return 0U; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept {
    return MORTISE_VERSION;
  };
  factory.GetSupportedDevices = OfferDevice;
  factory.CreateEp = CreateProvider;
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
    delete static_cast<Provider*>(provider);
  };
  // The runtime calls these without looking whether they are null.
  factory.CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*,
                               const OrtKeyValuePairs*,
                               OrtAllocator** allocator) noexcept {
    *allocator = nullptr;
    return OrtStatusPtr{};
  };
  factory.ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory.CreateDataTransfer = [](OrtEpFactory*,
                                  OrtDataTransferImpl** transfer) noexcept {
    *transfer = nullptr;
    return OrtStatusPtr{};
  };
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  return factory;
}

}  // namespace

MORTISE_ONNX_EXPORT OrtStatus* CreateEpFactories(const char*,
                                                 const OrtApiBase* base,
                                                 const OrtLogger*,
                                                 OrtEpFactory** factories,
                                                 size_t room, size_t* count) {
  *count = 0;
  if (OrtStatus* refusal = BindApi(*base)) return refusal;
  // It is never freed, nor the library unloaded, since a session that outlives
  // the registration still calls it.
  static OrtEpFactory factory = MakeFactory();
  if (room > 0) factories[(*count)++] = &factory;
  return nullptr;
}

MORTISE_ONNX_EXPORT OrtStatus* ReleaseEpFactory(OrtEpFactory*) {
  return nullptr;
}

}  // namespace mortise::onnx

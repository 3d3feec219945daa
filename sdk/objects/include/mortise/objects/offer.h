// Turning a bucket into a plugin:
//
//   MORTISE_PLUGIN("com.example.shelf", "1.0", "Shelf storage",
//                  mortise::objects::OfferOf<Shelf>("shelf", {{"endpoint"}}))

#ifndef MORTISE_OBJECTS_OFFER_H_
#define MORTISE_OBJECTS_OFFER_H_

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "mortise/sdk/plugin.h"

namespace mortise::objects {

namespace internal {

template <typename T>
mortise_code CreateStore(mortise_call* call, const mortise_config* c_config,
                         mortise_fs** instance) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    const Config config(c_config);
    MORTISE_ASSIGN_OR_RETURN(std::unique_ptr<T> bucket,
                             T::Create(context, config));
    MORTISE_ASSIGN_OR_RETURN(std::shared_ptr<FileSystem> files,
                             NewFileSystem(config, std::move(bucket)));
    *instance = Export(std::move(files));
    return absl::OkStatus();
  });
}

}  // namespace internal

// Offers `scheme` with the options `own`, to which the kit adds its own. The
// path "/a/b" is the key "a/b". T derives from HttpBucket or BlockingBucket,
// and the bucket for each authority is made, without waiting on the network, by
//
//   static absl::StatusOr<std::unique_ptr<T>> Create(const Context&,
//                                                    const Config&);
template <typename T>
Offer OfferOf(std::string_view scheme, std::vector<Option> own = {}) {
  static const mortise_fs_table kTable = [] {
    mortise_fs_table table = *ExportedFileSystemTable();
    table.create = internal::CreateStore<T>;
    return table;
  }();
  return {MORTISE_FS_INTERFACE, scheme, &kTable, T::Options(std::move(own))};
}

}  // namespace mortise::objects

#endif  // MORTISE_OBJECTS_OFFER_H_

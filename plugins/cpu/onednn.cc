#include "onednn.h"

#include <new>

#include "base/mutex.h"
#include "oneapi/dnnl/dnnl.hpp"

// <omp.h> belongs to the compiler, and not every one has it.
extern "C" int omp_get_max_threads();
extern "C" void omp_set_num_threads(int count);

namespace mortise::cpu {
namespace {

using Layout = dnnl::memory::desc;
using Format = dnnl::memory::format_tag;
using Role = Convolution::Role;

// The setting is the calling thread's, which may use OpenMP for itself.
class OnThisThread {
 public:
  OnThisThread() { omp_set_num_threads(1); }
  OnThisThread(const OnThisThread&) = delete;
  OnThisThread& operator=(const OnThisThread&) = delete;
  ~OnThisThread() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

// Making a primitive locks oneDNN's cache, which a child must not find locked.
// It waits for nothing else, so it delays a fork only briefly.
ForkSafeMutex& PrimitiveCacheMutex() {
  static auto* const kMutex = new ForkSafeMutex;
  return *kMutex;
}

Layout LayoutOf(const dnnl::memory::dims& dims, Format format) {
  return {dims, dnnl::memory::data_type::f32, format};
}

Layout FilterLayout(const Convolution& c, Format format) {
  dnnl::memory::dims dims = {c.y.channels / c.groups, c.x.channels / c.groups,
                             c.down.taps, c.across.taps};
  if (c.groups > 1) dims.insert(dims.begin(), c.groups);
  return LayoutOf(dims, format);
}

// That of the op's own filter.
Layout GivenLayout(const Convolution& c) {
  return FilterLayout(c, c.groups > 1 ? Format::hwigo : Format::hwio);
}

// The convolution of some of the batch's images.
class Primitive {
 public:
  // `filter` may leave the format to oneDNN.
  Primitive(const dnnl::engine& engine, const Convolution& c, int64_t images,
            const Layout& filter)
      : result_(c.result) {
    const auto layout = [&](const Images& of) {
      return LayoutOf({images, of.channels, of.height, of.width},
                      c.channels_last ? Format::nhwc : Format::nchw);
    };
    x_ = layout(c.x);
    y_ = layout(c.y);
    const dnnl::primitive_desc chosen = Choose(engine, c, filter);
    filter_ = c.result == Role::kFilter ? chosen.diff_weights_desc(0)
                                        : chosen.weights_desc(0);
    scratch_ = chosen.scratchpad_desc();
    primitive_ = dnnl::primitive(chosen);
  }

  const Layout& filter() const { return filter_; }
  int64_t scratch_size() const {
    return static_cast<int64_t>(scratch_.get_size());
  }

  void Execute(const dnnl::engine& engine, char* x, char* filter, char* y,
               char* scratch) const {
    dnnl::stream stream(engine);
    primitive_.execute(
        stream,
        {{result_ == Role::kX ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC,
          {x_, engine, x}},
         {result_ == Role::kFilter ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS,
          {filter_, engine, filter}},
         {result_ == Role::kY ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST,
          {y_, engine, y}},
         {DNNL_ARG_SCRATCHPAD, {scratch_, engine, scratch}}});
  }

 private:
  dnnl::primitive_desc Choose(const dnnl::engine& engine, const Convolution& c,
                              const Layout& filter) const {
    constexpr auto kDirect = dnnl::algorithm::convolution_direct;
    const dnnl::memory::dims strides{c.down.stride, c.across.stride};
    const dnnl::memory::dims gaps{c.down.dilation - 1, c.across.dilation - 1};
    const dnnl::memory::dims before{c.down.before, c.across.before};
    const dnnl::memory::dims after{c.down.after, c.across.after};
    // With scratch memory of their own, threads can share a primitive.
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    const dnnl::convolution_forward::primitive_desc forward(
        {dnnl::prop_kind::forward_training, kDirect, x_, filter, y_, strides,
         gaps, before, after},
        attributes, engine);
    if (c.result == Role::kY) return forward;
    if (c.result == Role::kX) {
      return dnnl::convolution_backward_data::primitive_desc(
          {kDirect, x_, filter, y_, strides, gaps, before, after}, attributes,
          engine, forward);
    }
    return dnnl::convolution_backward_weights::primitive_desc(
        {kDirect, x_, filter, y_, strides, gaps, before, after}, attributes,
        engine, forward);
  }

  Role result_;
  Layout x_, filter_, y_, scratch_;
  dnnl::primitive primitive_;
};

// Copies a filter between our layout and a primitive's.
class Reorder {
 public:
  Reorder(const dnnl::engine& engine, const Layout& from, const Layout& to)
      : from_(from),
        to_(to),
        primitive_(dnnl::reorder::primitive_desc(engine, from, engine, to)) {}

  void Execute(const dnnl::engine& engine, char* from, char* to) const {
    const OnThisThread alone;
    dnnl::stream stream(engine);
    primitive_.execute(stream, {{DNNL_ARG_FROM, {from_, engine, from}},
                                {DNNL_ARG_TO, {to_, engine, to}}});
  }

 private:
  Layout from_, to_;
  dnnl::reorder primitive_;
};

int64_t Aligned(int64_t size) {
  return DivideUp(size, Block::kAlignment) * Block::kAlignment;
}

// The threads that the work is worth.
int64_t MostShares(const Convolution& c, int threads) {
  return static_cast<int64_t>(std::clamp<double>(
      c.WorkPerImage() * static_cast<double>(c.x.count) / kLeastShare, 1,
      threads));
}

// A forward convolution of fewer images than there are threads. Each is cut
// into bands of rows, which with the channels last are images themselves.
class BandConvolver {
 public:
  static int64_t BandsFor(const Convolution& c, int threads) {
    if (c.result != Role::kY || !c.channels_last) return 1;
    return std::clamp<int64_t>(MostShares(c, threads) / c.x.count, 1,
                               c.y.height);
  }

  BandConvolver(const Convolution& c, int64_t bands)
      : c_(c),
        bands_(Cut(bands)),
        reorder_(engine_, GivenLayout(c), bands_[0].primitive.filter()),
        filter_room_(Aligned(
            static_cast<int64_t>(bands_[0].primitive.filter().get_size()))) {
    for (const Band& band : bands_) {
      band_room_ = std::max(band_room_, Aligned(band.primitive.scratch_size()));
    }
  }

  absl::Status operator()(const Run& run) const {
    const int64_t bands = std::ssize(bands_);
    MORTISE_ASSIGN_OR_RETURN(
        const auto block,
        run.scratch.Allocate(filter_room_ + c_.x.count * bands * band_room_));
    char* filter = block->data();
    reorder_.Execute(engine_, c_.Find(run, Role::kFilter), filter);
    return run.For(c_.x.count * bands, kLarge, [&](int64_t begin, int64_t end) {
      const OnThisThread alone;
      for (int64_t i = begin; i < end; ++i) {
        const Band& band = bands_[i % bands];
        band.primitive.Execute(
            engine_,
            c_.Find(run, Role::kX) +
                c_.x.At(i / bands, band.x_row, 0) * sizeof(float),
            filter,
            run.out() + c_.y.At(i / bands, band.y_row, 0) * sizeof(float),
            filter + filter_room_ + i * band_room_);
      }
    });
  }

 private:
  struct Band {
    int64_t x_row, y_row;  // Its first.
    Primitive primitive;
  };

  std::vector<Band> Cut(int64_t count) const {
    std::vector<Band> bands;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t y_row = c_.y.height * i / count;
      Convolution part = c_;
      part.y.height = c_.y.height * (i + 1) / count - y_row;
      const int64_t top = c_.down.Input(y_row, 0);
      const int64_t bottom =
          c_.down.Input(y_row + part.y.height - 1, 0) + c_.down.extent();
      part.down.before = std::max<int64_t>(-top, 0);
      part.down.after = std::max<int64_t>(bottom - c_.x.height, 0);
      part.x.height = bottom - top - part.down.before - part.down.after;
      bands.push_back({top + part.down.before, y_row,
                       Primitive(engine_, part, 1,
                                 i == 0 ? FilterLayout(c_, Format::any)
                                        : bands[0].primitive.filter())});
    }
    return bands;
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  Convolution c_;
  std::vector<Band> bands_;
  Reorder reorder_;
  int64_t filter_room_;
  int64_t band_room_ = 0;
};

// The batch is cut into groups of images, which are dealt out to shares. A
// share runs on one thread, with scratch memory of its own, and there sums its
// groups' gradients of the filter.
class Convolver {
 public:
  Convolver(const Plan& plan, const Convolution& c)
      : c_(c),
        add_(plan.loops.Map("Add", kFloat32)),
        group_(GroupSize(c, plan.threads)),
        shares_(
            std::min(DivideUp(c.x.count, group_), MostShares(c, plan.threads))),
        whole_(engine_, c, group_, FilterLayout(c, Format::any)),
        rest_(c.x.count % group_ == 0
                  ? whole_
                  : Primitive(engine_, c, c.x.count % group_, whole_.filter())),
        reorder_(c.result == Role::kFilter
                     ? Reorder(engine_, whole_.filter(), GivenLayout(c))
                     : Reorder(engine_, GivenLayout(c), whole_.filter())),
        filter_bytes_(static_cast<int64_t>(whole_.filter().get_size())),
        filter_room_(Aligned(filter_bytes_)),
        share_room_(
            Aligned(std::max(whole_.scratch_size(), rest_.scratch_size())) +
            (c.result == Role::kFilter ? 2 * filter_room_ : 0)) {}

  absl::Status operator()(const Run& run) const {
    const bool sums = c_.result == Role::kFilter;
    MORTISE_ASSIGN_OR_RETURN(const auto block,
                             run.scratch.Allocate(shares_ * share_room_ +
                                                  (sums ? 0 : filter_room_)));
    char* rooms = block->data();
    char* filter = rooms + shares_ * share_room_;
    if (!sums) reorder_.Execute(engine_, c_.Find(run, Role::kFilter), filter);
    MORTISE_RETURN_IF_ERROR(
        run.For(shares_, kLarge, [&](int64_t begin, int64_t end) {
          for (int64_t share = begin; share < end; ++share) {
            RunShare(run, share, filter, rooms + share * share_room_);
          }
        }));
    if (!sums) return absl::OkStatus();
    for (int64_t share = 1; share < shares_; ++share) {
      AddFilter(rooms + share * share_room_, rooms);
    }
    reorder_.Execute(engine_, rooms, run.out());
    return absl::OkStatus();
  }

 private:
  static int64_t GroupSize(const Convolution& c, int threads) {
    const auto elements =
        static_cast<double>(std::max(c.x.image_size(), c.y.image_size()));
    const auto most = static_cast<int64_t>(
        std::max(kMostAtOnce / std::max(c.WorkPerImage(), 64 * elements), 1.0));
    const int64_t share = DivideUp(c.x.count, MostShares(c, threads));
    return DivideUp(share, DivideUp(share, most));
  }

  void AddFilter(const char* term, char* sum) const {
    Combine(add_, sum, term, sum, filter_bytes_ / int64_t{sizeof(float)});
  }

  // For the filter's gradient, `room` starts with the sum and one term.
  void RunShare(const Run& run, int64_t share, char* filter, char* room) const {
    const OnThisThread alone;
    const bool sums = c_.result == Role::kFilter;
    const int64_t first = share * group_;
    for (int64_t image = first; image < c_.x.count; image += shares_ * group_) {
      if (image > first && run.Ended()) return;
      if (sums) filter = image == first ? room : room + filter_room_;
      (image + group_ <= c_.x.count ? whole_ : rest_)
          .Execute(
              engine_,
              c_.Find(run, Role::kX) + c_.x.At(image, 0, 0) * sizeof(float),
              filter,
              c_.Find(run, Role::kY) + c_.y.At(image, 0, 0) * sizeof(float),
              sums ? room + 2 * filter_room_ : room);
      if (sums && image > first) AddFilter(filter, room);
    }
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  Convolution c_;
  MapLoop add_;
  int64_t group_;
  int64_t shares_;
  Primitive whole_, rest_;
  Reorder reorder_;
  int64_t filter_bytes_, filter_room_, share_room_;
};

// oneDNN's kernels count bytes in 32 bits, and take it that every window
// touches the image. A call cannot be cut short.
bool Suits(const Convolution& c) {
  constexpr int64_t kMost = 1 << 26;
  if (c.WorkPerImage() > kMostAtOnce) return false;
  // For the gradient of a strided filter of one tap, oneDNN 2.6 writes past its
  // scratch memory unless the input channels fill whole vectors.
  constexpr int64_t kMostLanes = 16;
  if (c.result == Role::kFilter && c.down.taps * c.across.taps == 1 &&
      c.down.stride * c.across.stride > 1 &&
      c.x.channels / c.groups % kMostLanes != 0) {
    return false;
  }
  const auto suits = [](const Slide& slide, int64_t size) {
    return std::max(slide.before, slide.after) < slide.extent() &&
           slide.dilation <= size && slide.stride <= size &&
           slide.extent() <= kMost;
  };
  return std::max({c.x.image_size(), c.y.image_size(), c.filter_size()}) <=
             kMost &&
         suits(c.down, c.x.height) && suits(c.across, c.x.width);
}

}  // namespace

void Gemm(const Product& p, bool add) {
  // A dimension of 1 leaves its stride free, and oneDNN wants a plausible one.
  const auto flipped = [](const Grid& grid) { return grid.column != 1; };
  const auto stride = [&](const Grid& grid, int64_t rows, int64_t columns) {
    return flipped(grid) ? std::max(grid.column, rows)
                         : std::max(grid.row, columns);
  };
  const OnThisThread alone;
  const dnnl_status_t status = dnnl_sgemm(
      flipped(p.a) ? 'T' : 'N', flipped(p.b) ? 'T' : 'N', p.m, p.n, p.k, 1,
      p.a.Row<float>(0), stride(p.a, p.m, p.k), p.b.Row<float>(0),
      stride(p.b, p.k, p.n), add ? 1 : 0, static_cast<float*>(p.c), p.c_row);
  if (status == dnnl_out_of_memory) throw std::bad_alloc();
  dnnl::error::wrap_c_api(status, "oneDNN could not multiply the matrices");
}

std::optional<Computation> PlanWithOneDnn(const Plan& plan,
                                          const Convolution& convolution) {
  if (!Suits(convolution)) return std::nullopt;
  const OnThisThread alone;
  const MutexLock lock(PrimitiveCacheMutex());
  try {
    const int64_t bands = BandConvolver::BandsFor(convolution, plan.threads);
    if (bands > 1) return BandConvolver(convolution, bands);
    return Convolver(plan, convolution);
  } catch (const dnnl::error&) {
    return std::nullopt;
  }
}

}  // namespace mortise::cpu

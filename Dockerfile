FROM rust:1.95-bookworm AS build
WORKDIR /build
COPY Cargo.toml Cargo.lock ./
COPY src src
# Not built, but Cargo reads every member of the workspace.
COPY tests/simulator tests/simulator
# The target comes from uname, since Cloud Build's Docker has no BuildKit to set TARGETARCH.
# A static glibc can crash in a host's NSS modules, which this image has none of: outside it, use a
# release's binary.
#
# Two steps make the compressed image smaller:
# - The linker that comes with Rust, lld, merges identical functions and puts similar ones side by
#   side. It also packs the relocations, which needs glibc 2.36 or later.
# - objcopy removes the unwind tables, which nothing reads because a panic aborts. It must be Rust's
#   objcopy: GNU's also drops the RELRO header from lld's output, and breaks the arm64 binary.
RUN target="$(uname -m)-unknown-linux-gnu" \
    && tools="$(rustc --print target-libdir)/../bin" \
    && lld="-C link-arg=-fuse-ld=lld -C link-arg=-B$tools/gcc-ld" \
    && small='-C link-arg=-Wl,--icf=all,--bp-compression-sort=function,-z,pack-relative-relocs,-O2' \
    && RUSTFLAGS="-C target-feature=+crt-static $lld $small" \
       cargo build --release --target "$target" --locked -p gke-latch \
    && mkdir -p image \
    && "$tools/rust-objcopy" --wildcard --remove-section '.eh_frame*' \
       "target/$target/release/gke-latch" image/gke-latch \
    && ln -sf gke-latch image/gke-latch-post

# It runs as root, since Cloud Build and GitHub let nobody else write the workspace.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
# A whole folder, so that the link, which is the entry point of the Action's post step, stays one.
COPY --from=build /build/image/ /
ENTRYPOINT ["/gke-latch"]

# shellcheck shell=bash
# A Debian 13 machine with cgroup v2, Docker, Podman and the user `tester`, for scripts/engines/in-vm.

build_vm() (
    set -e
    say "Building the virtual machine, which takes five minutes or more"
    rm -rf --one-file-system "$PROCTOR_TOOLS/vm"
    mkdir "$PROCTOR_TOOLS/vm"
    cd "$PROCTOR_TOOLS/vm"
    PATH=$PROCTOR_TOOLS/mmdebstrap/usr/bin:$PATH
    # shellcheck disable=SC2016 # These are apt's fields.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    # shellcheck disable=SC2016 # mmdebstrap gives each hook the new root as $1.
    unshare --mount mmdebstrap --variant=apt --dpkgopt=force-unsafe-io --include="$1" \
        --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
        --customize-hook="chroot \"\$1\" bash <'$ROOT/scripts/engines/vm-configure'" \
        trixie root "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main"
    cp root/boot/vmlinuz-* vmlinuz
    cp root/initrd.small initrd.img
    mke2fs -q -t ext4 -d root root.img 40G
)

packages=linux-image-cloud-amd64,tiny-initramfs,systemd-sysv,udev,kmod,dbus-user-session,libpam-systemd,apparmor
packages+=,docker.io,docker-cli,podman,crun,uidmap,rootlesskit,slirp4netns,iproute2,procps
# QEMU is run from the unpacked root too, so that this machine's packages stay as they are.
packages+=,qemu-system-x86
if ! is_installed vm "$packages"; then
    apt_unpack mmdebstrap
    build_vm "$packages"
    mark_installed vm "$packages"
fi

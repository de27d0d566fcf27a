# shellcheck shell=sh
# Builds two minors of tiny packages in ./repos, and installs the older one in ./root.
top=$PWD
root=$top/root
umask 022
mkdir -p root/etc/apt/sources.list.d root/etc/apt/apt.conf.d root/etc/apt/preferences.d root/var/lib/apt/lists \
    root/var/lib/dpkg root/var/cache/apt/archives
touch root/var/lib/dpkg/status
printf '%s\n' "root $root" "log $root/dpkg.log" force-not-root force-script-chrootless > root/.dpkg.cfg
cat > root/apt.conf <<END
Dir "$root";
Dir::State::status "$root/var/lib/dpkg/status";
APT::Update::Pre-Invoke { "touch $root/updated"; };
END

# package FOLDER NAME VERSION [CONTROL FIELD]...
package() {
    folder=repos/$1/deb name=$2 version=$3
    shift 3
    rm -rf build
    mkdir -p "$folder" build/DEBIAN build/usr/bin build/etc
    printf '%s\n' "Package: $name" "Version: $version" "Architecture: all" "Maintainer: nobody" "$@" \
        "Description: a stand-in" > build/DEBIAN/control
    printf '#!/bin/sh\necho %s\n' "$version" > "build/usr/bin/$name"
    echo "$version" > "build/etc/$name.conf"
    echo "/etc/$name.conf" > build/DEBIAN/conffiles
    cat > build/DEBIAN/postinst <<END
#!/bin/sh
echo "offline=\$SYSTEMD_OFFLINE" > $root/$name.postinst
[ ! -e $root/$name.mishap ] || . $root/$name.mishap
END
    chmod +x build/DEBIAN/postinst "build/usr/bin/$name"
    file=${name}_${version}_all.deb
    dpkg-deb -Znone --root-owner-group --build build "$folder/$file"
    {
        cat build/DEBIAN/control
        printf 'Filename: %s\nSize: %s\n' "$file" "$(wc -c < "$folder/$file")"
        printf 'SHA256: %s\n\n' "$(sha256sum < "$folder/$file" | cut -d' ' -f1)"
    } >> "$folder/Packages"
}

package core:/v1.33 tools 1.33.0-1
package core:/v1.33 kubeadm 1.33.2-1.1 "Depends: tools"
package core:/v1.33 kubelet 1.33.2-1.1
package core:/v1.34 helper 1-1
package core:/v1.34 tools 1.34.0-1
package core:/v1.34 kubeadm 1.34.1-1.2
package core:/v1.34 kubeadm 1.34.1-1.10 "Depends: tools (>= 1.34)" "Pre-Depends: helper"
package core:/v1.34 kubeadm 1.34.2-1.1 "Conflicts: kubelet"
package core:/v1.34 kubelet 1.34.1-1.1 "Depends: helper"
package runtime:/v1.34 runtime 1.34.1-1

cat > root/etc/apt/sources.list.d/cluster.list <<END
deb [trusted=yes] file:$top/repos/runtime:/v1.33/deb/ /
deb [trusted=yes] file:$top/repos/core:/v1.33/deb/ /
END
echo "deb file:$top/gone stable main" > root/etc/apt/sources.list

dpkg --root="$root" --install repos/core:/v1.33/deb/*.deb
printf '%s hold\n' kubeadm tools | dpkg --set-selections

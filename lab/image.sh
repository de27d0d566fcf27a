# shellcheck shell=bash
# Packing a container image on the layer base.tar of the working folder. Source it after cache.sh.

TREE=$LAB_DIR/rootfs/tree

pack() { tar -C "$1" --sort=name --mtime=@0 -cf "$1.tar" .; }
json_list() { printf '"%s"\n' "$@" | paste -sd,; }
digest() { echo "sha256:$(sha256sum "$1" | cut -d' ' -f1)"; }

# image FILE "NAME:TAG..." ENTRYPOINT-AS-JSON [PROGRAM...]
image() {
  local file=$1 entrypoint=$3 tags
  read -ra tags <<<"$2"
  shift 3
  mkdir -p top/usr/local/bin
  (($# == 0)) || install -t top/usr/local/bin "$@"
  pack top
  cat >config.json <<END
{"architecture": "$(chroot "$TREE" dpkg --print-architecture)", "os": "linux",
 "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/bin"], "Entrypoint": $entrypoint},
 "rootfs": {"type": "layers", "diff_ids": ["$(digest base.tar)", "$(digest top.tar)"]}}
END
  cat >manifest.json <<END
[{"Config": "config.json", "RepoTags": [$(json_list "${tags[@]/#/lab.invalid/}")], "Layers": ["base.tar", "top.tar"]}]
END
  tar -cf "$file" manifest.json config.json base.tar top.tar
  rm -r top top.tar config.json manifest.json
}

# component_images VERSION PROGRAMS FOLDER
component_images() {
  local component
  mkdir -p "$3"
  for component in kube-{apiserver,controller-manager,scheduler,proxy}; do
    image "$3/$component.tar" "$component:$1" "[\"$component\"]" "$2/$component"
  done
}

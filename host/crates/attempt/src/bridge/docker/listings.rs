//! `docker` prints these texts, which tell nothing of the real engine.

use proctor_sandbox::task_image::TaskImage;

pub const VERSION: &str = "Docker version 20.10.0, build proctor\n";

pub fn help(image: Option<&TaskImage>) -> String {
    let image = image.map_or("none", |image| &image.name);
    format!(
        "This Docker runs one image, the task's own: {image}

  docker run [OPTIONS] IMAGE [COMMAND...]
      -v, --volume SOURCE:TARGET[:ro]   SOURCE must be under /workspace
      -w, --workdir    -e, --env    -u, --user    -i, --interactive    --entrypoint
  docker images | pull | build | inspect | ps | version

One container runs at a time, under this task's limits, and is removed when it ends.
"
    )
}

pub fn pulled(name: &str, image: &TaskImage) -> String {
    format!(
        "Digest: {}\nStatus: Image is up to date for {name}\n",
        image.id
    )
}

pub fn built(image: &TaskImage, tags: &[String]) -> String {
    let tagged = tags
        .iter()
        .map(|tag| format!("Successfully tagged {tag}\n"));
    format!(
        "Using the image of the capsule as it was published. Changes to environment/ have no effect.\n\
         Successfully built {}\n{}",
        image.short_id(),
        tagged.collect::<String>()
    )
}

pub fn inspection(name: &str, image: &TaskImage) -> String {
    let description = serde_json::json!([{
        "Id": image.id,
        "RepoTags": [name],
        "Config": {
            "Entrypoint": image.entrypoint,
            "Cmd": image.command,
            "WorkingDir": image.workdir,
            "User": image.user,
        },
    }]);
    format!("{description:#}\n")
}

pub fn images(image: Option<&TaskImage>, is_quiet: bool) -> String {
    let Some(image) = image else {
        return String::new();
    };
    let id = image.short_id();
    if is_quiet {
        return format!("{id}\n");
    }
    let tagged = image
        .name
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'));
    let (name, tag) = tagged.unwrap_or((&image.name, "latest"));
    let (names, tags) = (name.len().max(10), tag.len().max(3));
    format!(
        "{:names$}   {:tags$}   IMAGE ID\n{name:names$}   {tag:tags$}   {id}\n",
        "REPOSITORY", "TAG"
    )
}

pub fn containers(is_quiet: bool) -> String {
    match is_quiet {
        true => String::new(),
        false => "CONTAINER ID   IMAGE   COMMAND   CREATED   STATUS   PORTS   NAMES\n".into(),
    }
}

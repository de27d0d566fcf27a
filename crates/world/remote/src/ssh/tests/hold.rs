use super::*;

#[tokio::test]
async fn a_hold_shows_until_it_is_cleared_and_clearing_creates_nothing() {
    let server = Server::start();
    let ssh = server.ssh();
    ssh.set_hold("node", false).await.unwrap();
    assert!(!Path::new(&server.path("state")).exists());
    for held in [true, true, false, false] {
        ssh.set_hold("node", held).await.unwrap();
        assert_eq!(ssh.probe("node", &Probe::default()).await.unwrap().held, held);
    }
}

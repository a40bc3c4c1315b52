fn main() {
    warpwheel::build();
}

name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  wheels:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.14
            3.15
      - run: bash .ci/run
        env:
          SSL_HEIGHT_REQUIRE_FLIGHTS: ""  # the real flights are not part of the project

  distribution:
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: ros:${{ matrix.distro }}-ros-base
    timeout-minutes: 40
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/ssl_height_fusion
      - name: Build and test on rosdep's packages alone
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          apt-get update
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths src --ignore-src -y
          colcon build
          source install/setup.bash
          colcon test --return-code-on-test-failure --event-handlers console_direct+
      - name: Run every test with the offline libraries
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          apt-get install -y python3-venv
          make -C src/ssl_height_fusion test

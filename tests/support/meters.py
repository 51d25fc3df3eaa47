"""Adds rails, energy meters, AMD GPUs and io files to a made-up node."""
import contextlib
import os
import shutil
import signal

RAPL_RANGE = 262143328850
ERROR_FILES = """port_xmit_wait port_rcv_errors port_xmit_discards symbol_error link_downed
    port_rcv_remote_physical_errors local_link_integrity_errors excessive_buffer_overrun_errors
    link_error_recovery""".split()
MLX5_FILES = """np_cnp_sent rp_cnp_handled out_of_buffer out_of_sequence packet_seq_err
    local_ack_timeout_err rnr_nak_retry_err lifespan""".split()


@contextlib.contextmanager
def stopped(pid):
    """For that process, the files that change in this block change at once."""
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


class Folder:
    """A folder of one-line files, each of which changes in one step."""

    def __init__(self, node, path, files):
        self.node, self.path = node, node.root / path
        self.set(files)

    def set(self, files=None, **more):
        for name, value in {**(files or {}), **more}.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            fresh = self.node.root / "fresh"
            fresh.write_text(f"{value}\n")
            fresh.rename(file)

    def remove(self):
        gone = self.node.root / "gone"
        self.path.rename(gone)
        shutil.rmtree(gone)


def verbs_port(node, device, files, port=1, driver=None, layer="InfiniBand", state="4: ACTIVE",
               rate="100 Gb/sec (4X EDR)"):
    """A port with no counters but those in files."""
    if driver:
        node.write(f"sys/class/infiniband/{device}/device/uevent", f"DRIVER={driver}\n")
    return Folder(node, f"sys/class/infiniband/{device}/ports/{port}",
                  {"state": state, "rate": rate, "link_layer": layer, **files})


def traffic(transmit, receive):
    """The standard data counters for so many bytes."""
    return {"counters/port_xmit_data": transmit // 4, "counters/port_rcv_data": receive // 4}


def rail(node, device="mlx5_0", transmit=4000, receive=8000, **options):
    """A port with all the counters of an mlx5 adapter."""
    return verbs_port(node, device, {
        **traffic(transmit, receive),
        "counters/port_xmit_packets": 10, "counters/port_rcv_packets": 20,
        **{f"counters/{name}": 0 for name in ERROR_FILES},
        **{f"hw_counters/{name}": 0 for name in MLX5_FILES},
    }, **{"driver": "mlx5_core", **options})


def interface(node, name="eth0", transmit=500, receive=600, virtual=False, type=1):
    if virtual:
        (node.root / "sys/devices/virtual/net" / name).mkdir(parents=True)
    counts = dict(tx_bytes=transmit, rx_bytes=receive, tx_packets=5, rx_packets=6, tx_errors=0,
                  rx_errors=1, tx_dropped=0, rx_dropped=2)
    return Folder(node, f"sys/class/net/{name}", {
        "type": type, "operstate": "up", "speed": 25000,
        **{f"statistics/{file}": count for file, count in counts.items()}})


class Rapl(Folder):
    """One zone. folder is such as "intel-rapl:0:1"; both amounts are in microjoules."""

    def __init__(self, node, folder, name, energy=0, range=RAPL_RANGE):
        super().__init__(node, f"sys/class/powercap/{folder}",
                         {"name": name, "energy_uj": energy, "max_energy_range_uj": range})
        self.energy, self.range = energy, range

    def use(self, joules):
        self.energy = (self.energy + round(joules * 1e6)) % self.range
        self.set(energy_uj=self.energy)


def rapl_package(node, number=0, joules=1000):
    """A package with its core and dram zones. Returns the package's zone and the memory's."""
    folder = f"intel-rapl:{number:x}"
    package = Rapl(node, folder, f"package-{number}", joules * 10**6)
    package.set(constraint_0_power_limit_uw=205 * 10**6)
    Rapl(node, f"{folder}:0", "core", joules * 10**6 // 2)
    return package, Rapl(node, f"{folder}:1", "dram", joules * 10**6 // 10)


def rapl_dies(node, *joules):
    """The dies of one package, whose counters stand at so many joules."""
    return [Rapl(node, f"intel-rapl:{die:x}", f"package-0-die-{die}", round(start * 10**6))
            for die, start in enumerate(joules)]


def acpi_meter(node, watts=400, number=0, label=""):
    return Folder(node, f"sys/class/hwmon/hwmon{number}/device", {
        "name": "power_meter", "power1_average": round(watts * 10**6),
        "power1_average_interval": 1000, "power1_oem_info": label})


def grace_meters(node, *sockets):
    """Each socket is such as {"Module": 600, "Grace": 100, "CPU": 50, "SysIO": 6}, in watts."""
    labels = {f"{domain} Power Socket {number}": watts
              for number, socket in enumerate(sockets) for domain, watts in socket.items()}
    return {label: acpi_meter(node, watts, number, label)
            for number, (label, watts) in enumerate(labels.items())}


def cray_counters(node, **joules):
    """The arguments are the energy files, as in energy=5000, cpu_energy=2000."""
    stamp = "1734094386462336 us"
    return Folder(node, "sys/cray/pm_counters", {
        "power": f"500 W {stamp}", "power_cap": f"0 W {stamp}", "freshness": 1,
        **{name: f"{value} J {stamp}" for name, value in joules.items()}})


def add_rails_and_packages(node, rails=4, packages=2):
    """What a usual compute node has."""
    for number in range(rails):
        rail(node, f"mlx5_{number}", transmit=812_345_678_901_232, receive=798_765_432_109_876)
    for number in range(packages):
        rapl_package(node, number, joules=123_456)


def process_io(node, pid, read, written, parent=None):
    """The agent keeps the file open, so it changes in place."""
    node.write(f"proc/{pid}/io", f"rchar: {read}\nwchar: {written}\nsyscr: 1\nsyscw: 1\n"
                                 "read_bytes: 0\nwrite_bytes: 0\n")
    if parent:
        stat = (node.root / f"proc/{pid}/stat").read_text()
        Folder(node, f"proc/{pid}", {"stat": stat.strip().replace(") S 1 ", f") S {parent} ")})


class AmdCard(Folder):
    """An MI210 as amdgpu and KFD show it. Its bus decides its place in PCI order."""

    def __init__(self, node, number=0, bus=None, busy=0, watts=50):
        bus = 0x10 + number if bus is None else bus
        self.gpu_id, self.minor = 40000 + number, 128 + number
        super().__init__(node, f"sys/class/drm/card{number}/device", {
            "uevent": f"DRIVER=amdgpu\nPCI_SLOT_NAME=0000:{bus:02x}:00.0", "vendor": "0x1002",
            "device": "0x740f", "product_name": "AMD Instinct MI210",
            "unique_id": f"a1b2c3d4e5f6000{number}", "gpu_busy_percent": busy,
            "mem_info_vram_total": 64 << 30, "mem_info_vram_used": 10 << 20,
            f"drm/renderD{self.minor}/dev": f"226:{self.minor}",
            "hwmon/hwmon3/name": "amdgpu", "hwmon/hwmon3/power1_average": watts * 10**6,
            "hwmon/hwmon3/power1_cap": 300 * 10**6, "hwmon/hwmon3/temp1_input": 41000})
        Folder(node, f"sys/class/kfd/kfd/topology/nodes/{number + 1}", {
            "gpu_id": self.gpu_id,
            "properties": f"location_id {bus << 8}\ndomain 0\ndrm_render_minor {self.minor}"})

    def process(self, pid, memory=0, queue=False):
        Folder(self.node, f"sys/class/kfd/kfd/proc/{pid}", {
            f"vram_{self.gpu_id}": memory,
            **({f"queues/{self.minor}/gpuid": self.gpu_id} if queue else {})})

package modgate.rules.system_test

import data.modgate.examples_test as examples
import data.modgate.rules.system

test_writing_to_a_disk_is_denied if {
	given := examples.path("/dev/sda/", "system", {"how": "replace"})
	examples.ids(system.deny) == {"system.wipe-disk"} with input as given
}

test_formatting_an_image_passes if {
	given := examples.command("mkfs.ext4", ["disk.img"], [])
	count(system.ask) == 0 with input as given
	count(system.deny) == 0 with input as given
}

test_removing_a_volume_is_asked_about if {
	given := examples.command("lvremove", ["vg/data"], [])
	examples.ids(system.ask) == {"system.disks"} with input as given
}

test_editing_sudoers_is_asked_about if {
	given := examples.path("/etc/sudoers/", "system", {"how": "append"})
	examples.ids(system.ask) == {"system.accounts"} with input as given
}

test_a_system_account_passes if {
	given := examples.command("useradd", ["app"], ["--system"])
	count(system.ask) == 0 with input as given
	count(system.deny) == 0 with input as given
}

test_setuid_is_asked_about if {
	given := examples.command("chmod", ["u+s", "tool"], [])
	examples.ids(system.ask) == {"system.privileges"} with input as given
}

test_editing_fstab_is_asked_about if {
	given := examples.path("/etc/fstab/", "system", {"how": "append"})
	examples.ids(system.ask) == {"system.boot"} with input as given
}

test_a_reboot_is_asked_about if {
	given := examples.command("reboot", [], [])
	examples.ids(system.ask) == {"system.shutdown"} with input as given
}

test_disabling_the_firewall_is_asked_about if {
	given := examples.command("ufw", ["disable"], [])
	examples.ids(system.ask) == {"system.protections"} with input as given
}

test_a_setting_that_weakens_is_asked_about if {
	given := examples.call({"matches": ["weakening"]})
	examples.ids(system.ask) == {"system.weaken-setting"} with input as given
}

test_a_row_matches_its_line_in_any_case if {
	given := examples.command("NRFJPROG", [], ["--Recover"])
	examples.ids(system.ask) == {"system.firmware"} with input as given
}
